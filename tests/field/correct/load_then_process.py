# A script loads all its records, works on them for a while, and exits with them still in a global.
# run => passes entries=5
import csv
import statistics
from collections import defaultdict

with open("readings.csv", "w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["sensor", "minute", "value"])
    writer.writerows((f"sensor{i % 50}", i // 50, i * 7919 % 1000 / 10) for i in range(60000))

with open("readings.csv", newline="") as file:
    readings = list(csv.DictReader(file))

for window in (5, 15, 30, 60, 120, 240):
    groups = defaultdict(list)
    for reading in readings:
        groups[reading["sensor"], int(reading["minute"]) // window].append(float(reading["value"]))
    print(window, max(statistics.mean(values) for values in groups.values()))
