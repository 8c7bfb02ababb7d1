"""Roman numerals, from 1 to 3,999."""

LARGE = [(1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"), (40, "XL")]
SIGNS = [*LARGE, (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I")]


def to_roman(number: int) -> str:
    if not 1 <= number <= 3999:
        raise ValueError(f"{number} is not from 1 to 3,999")
    numeral = ""
    for value, sign in SIGNS:
        count, number = divmod(number, value)
        numeral += sign * count
    return numeral


def from_roman(numeral: str) -> int:
    for number in range(1, 4000):
        if to_roman(number) == numeral.upper():
            return number
    raise ValueError(f"{numeral!r} is not a Roman numeral")
