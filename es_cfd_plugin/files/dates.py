"""Dates as people write them, turned into ISO 8601."""

import datetime
import re

_ISO = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)
_TIME = r"(?:(?:T|,? +)(?P<time>\d{1,2}:\d\d.*))?"
_MONTH_NAME = r"(?P<name>[^\W\d_]{3,9})\.?"
_FORMS = [
    form + _TIME
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d{4}|\d\d)",
        r"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{4})",
        rf"(?:\w{{3,9}}, )?(?P<day>\d\d?)\.?[- ]{_MONTH_NAME}[- ](?P<year>\d{{4}}|\d\d)",
        rf"(?:\w{{3,9}}, )?{_MONTH_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)? ?"
    r"(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
)
_MONTHS = {"sept": 9, "mrz": 3} | {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}
# Two-digit years are read as spreadsheets read them.
_FIRST_SHORT_YEAR = 1950


def is_iso_date(text: str) -> bool:
    return _ISO.fullmatch(text) is not None


def parse_date(text: str, order: str) -> str | None:
    """The date in ISO form, or None. `order`, "dmy" or "mdy", settles 01/02/2024."""
    if not 6 <= len(text) <= 50:
        return None
    match = next(filter(None, (re.fullmatch(form, text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        pair = parts["first"], parts["second"]
        parts["day"], parts["month"] = pair if order == "dmy" else pair[::-1]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    month = _MONTHS.get(parts["name"].lower(), 0) if "name" in parts else int(parts["month"])
    try:
        day = datetime.date(year, month, int(parts["day"]))
        moment = datetime.datetime.combine(day, _time(parts["time"])) if parts["time"] else day
    except ValueError:
        return None
    return text if is_iso_date(text) else moment.isoformat()


def _time(text: str) -> datetime.time:
    clock = _CLOCK.fullmatch(text.upper().replace("\u202f", " "))
    if clock is None:
        raise ValueError(text)
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "PM")
    zone = "Z" if clock["zone"] in ("UTC", "GMT") else clock["zone"] or ""
    return datetime.time.fromisoformat(f"{hour:02}{clock['rest']}{zone}")
