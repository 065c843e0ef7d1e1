"""Reads a date of birth, and makes a pattern for the formats in which pages write it."""

import re
from contextlib import suppress
from datetime import date

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def parse_date(text: str) -> list[date]:
    """Each day that a text can mean. 01/02/1987 has two, and it is safe to hide both."""
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        numbers = [digits[:4], digits[4:6], digits[6:]]
    named = [number for number, month in enumerate(MONTHS, 1) if month in text.lower()]
    years = [int(number) for number in numbers if len(number) == 4]
    others = named + [int(number) for number in numbers if len(number) <= 2]
    if len(years) != 1 or len(others) != 2:
        return []
    is_ordered = named or len(numbers[0]) == 4
    days = []
    for month, day in [others] if is_ordered else [others, others[::-1]]:
        with suppress(ValueError):
            days.append(date(years[0], month, day))
    return days


def date_pattern(born: date) -> str:
    """For text in lower case. Beside the day and the year, a month in any language counts."""
    day, month = f"0?{born.day}", f"0?{born.month}"
    nth = rf"{day}(?:st|nd|rd|th|er|\.)?"
    year = rf"(?:{born.year}|'?{born:%y})"
    english = rf"{MONTHS[born.month - 1]}(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
    other_months = "|".join(name for name in MONTHS if name != MONTHS[born.month - 1])
    foreign = rf"(?!{other_months})[a-z]{{3,10}}\.?"
    gap, space = r"(?: ?[-./] ?| )", r"(?: of | de |[-./, ]{0,2})"
    forms = [
        rf"{born.year}{gap}(?:{month}|{english}){gap}{day}",
        rf"{born.year} ?[年년] ?{month} ?[月월] ?{day} ?[日일]?",
        rf"(?:{day}{gap}{month}|{month}{gap}{day}){gap}{year}",
        rf"(?:{nth}{space}{english}|{english}{space}{nth})(?:{space}{year})?",
        rf"{nth}{space}{foreign}{space}{born.year}",
        f"{born:%Y%m%d|%d%m%Y|%m%d%Y}",
    ]
    return rf"(?<![^\W_])(?:{'|'.join(forms)})(?!\d)"
