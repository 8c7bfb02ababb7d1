"""Usage: python3 cli.py NUMBER_OR_NUMERAL"""

import sys

from roman import from_roman, to_roman


def convert(text: str) -> str:
    return to_roman(int(text)) if text.isdecimal() else str(from_roman(text))


if __name__ == "__main__":
    try:
        print(convert(" ".join(sys.argv[1:])))
    except ValueError as error:
        sys.exit(str(error))
