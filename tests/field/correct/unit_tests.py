# A unittest suite, with mocks, temporary folders, XML and exceptions that leave cycles to the collector.
# run => passes clear entries=5
import tempfile
import unittest
import xml.etree.ElementTree as ET
from decimal import Decimal
from pathlib import Path
from unittest import mock


def total_of(path, rate):
    return sum(Decimal(item.get("price")) for item in ET.parse(path).iter("item")) * rate()


class Totals(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "order.xml")

    def test_sums(self):
        for count in range(200):
            with self.subTest(count=count):
                self.path.write_text("<order>" + '<item price="1.50"/>' * count + "</order>")
                self.assertEqual(total_of(self.path, mock.Mock(return_value=2)), 3 * count)

    def test_cut_files(self):
        for count in range(200):
            self.path.write_text("<order>" + "<item/>" * count)
            self.assertRaises(ET.ParseError, total_of, self.path, mock.Mock())


unittest.main()
