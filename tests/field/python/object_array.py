# An array of objects holds the strings, and is too long for a look to go through all of it.
# needs: numpy
# run => fails 'says=Held by texts\[\*\]' 'not=native code'
import culeak
import numpy

texts = numpy.empty(150_000, object)
for number in reversed(range(len(texts))):
    texts[number] = "x" * 600 + str(number)
    if number % 1000 == 0:
        culeak.mark("batch")
