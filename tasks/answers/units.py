"""The words after a number: are they a unit, and do two units contradict each other?"""

import re

# Each unit's symbol, then its other spellings. Plurals are derived.
_SPELLINGS = """
    m meter metre | cm centimeter centimetre | mm millimeter millimetre | km kilometer kilometre
    nm nanometer | μm micrometer micron | in inch inches | ft foot feet | yd yard | mi mile | Å angstrom
    g gram gm | kg kilogram | mg milligram | lb pound | oz ounce | ton tonne | mol mole
    s sec second | ms millisecond | μs | ns | min minute | h hr hour | day | week | month | yr year
    L l liter litre | mL ml milliliter millilitre | gal gallon | mph | kph | rpm
    ° deg degree | rad radian | % percent | K kelvin | C celsius coulomb | F fahrenheit farad
    N newton | kN | dyne | J joule | kJ | MJ | mJ | eV | keV | MeV | GeV | cal calorie | kcal | erg | Btu
    W watt | kW | MW | mW | hp | V volt | kV | mV | A amp ampere | mA | μA | Ω ohm | kΩ | T tesla | H henry
    μC | nC | μF | pF | mH | Hz hertz | kHz | MHz | GHz | Pa pascal | kPa | MPa | atm | psi | dB
    $ dollar usd | ¢ cent | € euro | £
"""
_SYMBOL_OF = {
    spelling + plural: unit.split()[0]
    for unit in re.split(r"[|\n]", _SPELLINGS.strip())
    for spelling in unit.split()
    for plural in (("", "s") if len(spelling) > 1 else ("",))
}
_MONEY = frozenset("$¢€£")
_LINKS = frozenset({"per", "of", "an", "a", "to", "on", "at", "up", "sq", "cu"})
# Words that change the value or hedge it, so that "5 squared" and "5 or more" are not 5.
_NOT_UNITS = re.compile(
    r"or|and|not|but|more|less|fewer|least|most|plus|minus|over|times|root|factorial|sqrt|log|exp"
    r"|(?:arc)?(?:sin|cos|tan|cot|csc)h?|hal(?:f|ves)|(?:third|fourth|quarter|fifth|tenth|hundredth)s?"
    r"|squared|cubed|hundreds?|dozens?|\w*illions?|thousands?|abc|xyz|alpha|beta|theta"
)
_WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*|[°%$¢€£]"
_UNIT_TEXT = re.compile(rf"(?:(?>{_WORD})(?: ?\^-?\d)?|[ /*.,()])*")
_POWER_WORDS = (
    (re.compile(r"\b(?:square|sq)\.? (\w+)|(\w+) squared\b"), r"\1\2^2"),
    (re.compile(r"\b(?:cubic|cu)\.? (\w+)|(\w+) cubed\b"), r"\1\2^3"),
)

Unit = frozenset[str]


def read_unit(text: str) -> Unit | None:
    """The words of what follows a number, or None when that is mathematics, such as the x of 2x."""
    attached = text[:1].isalpha()
    for pattern, replacement in _POWER_WORDS:
        text = pattern.sub(replacement, text)
    if not _UNIT_TEXT.fullmatch(text) or text.lstrip().startswith(("/", "*")):
        return None
    words: list[str] = []
    for word, power in re.findall(rf"({_WORD}) ?(\^-?\d)?", text):
        symbol = _SYMBOL_OF.get(word) or (_SYMBOL_OF.get(word.lower()) if len(word) > 2 else None)
        if symbol is None and word in _LINKS and (words or len(word) > 1):
            continue
        if symbol is None and (len(word) < 3 or attached or _NOT_UNITS.fullmatch(word.lower())):
            return None
        attached = False
        words.append((symbol or word.lower().removesuffix("s")) + ("" if "-" in power else power))
    return frozenset(words)


def conflict(a: Unit, b: Unit) -> bool:
    """A unit may be left out, but two stated units must agree. None is converted."""
    known_a, known_b = _known(a), _known(b)
    if known_a & _MONEY and known_b & _MONEY:  # "$18" and "18 dollars a day"
        return known_a & _MONEY != known_b & _MONEY
    if known_a and known_b and known_a != known_b:
        return True
    other_a, other_b = a - known_a, b - known_b
    return not (other_a <= other_b or other_b <= other_a)


def _known(unit: Unit) -> Unit:
    return frozenset(word for word in unit if word.partition("^")[0] in _SYMBOL_OF)
