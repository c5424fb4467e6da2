# A stream of lines is parsed with re, turned into JSON and logged to rotating files.
# run => passes clear entries=5
import json
import logging
import logging.handlers
import re
from collections import Counter, deque

LINE = re.compile(r"(?P<method>[A-Z]+) (?P<path>\S+) (?P<status>\d{3}) (?P<millis>\d+)ms")

handler = logging.handlers.RotatingFileHandler("events.log", maxBytes=200_000, backupCount=2)
logging.basicConfig(level=logging.INFO, handlers=[handler], format="%(asctime)s %(message)s")
statuses, recent = Counter(), deque(maxlen=500)
for line in (f"GET /item/{i} {404 if i % 13 == 0 else 200} {i % 90}ms" for i in range(15000)):
    event = LINE.match(line).groupdict()
    statuses[event["status"]] += 1
    recent.append(event)
    logging.info("%s", json.dumps(event))
print(dict(statuses), recent[-1])
