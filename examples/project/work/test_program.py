import subprocess
import sys
import unittest


def run(argument):
    ran = subprocess.run(
        [sys.executable, "-B", "cli.py", argument], capture_output=True, text=True, check=False
    )
    return ran.returncode, ran.stdout.strip()


class Requirements(unittest.TestCase):
    def test_a_number_gives_its_numeral(self):
        self.assertEqual([run("1994"), run("9")], [(0, "MCMXCIV"), (0, "IX")])

    def test_a_numeral_gives_its_number(self):
        self.assertEqual(run("xiv"), (0, "14"))

    def test_anything_else_is_an_error(self):
        for argument in ["0", "4000", "IIII"]:
            self.assertEqual(run(argument), (1, ""))
