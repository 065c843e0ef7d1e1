"""The words of names and addresses that many people share, and that tell nothing alone."""

import re

NAME_PARTICLES = frozenset(
    """mr mrs ms miss mx dr prof sir jr sr ii iii the of on and upon de da di do du del della der
    den des dos das la le el al bin van von ten ter zu am im an""".split()  # noqa: SIM905
)
SHARED_MAILBOXES = frozenset(
    """admin contact email hello home info mail office post root support team test user web
    work""".split()  # noqa: SIM905
)
_ABBREVIATIONS = """
    street/st/str saint/st road/rd avenue/ave/av lane/ln drive/dr court/ct place/pl square/sq
    boulevard/blvd/bd terrace/ter/terr/tce crescent/cres close/cl gardens/gdns grove/gr circle/cir
    highway/hwy parkway/pkwy trail/trl way/wy mount/mt heights/hts strasse/straße/str calle rue via
    apartment/apt/flat/unit suite/ste floor/fl building/bldg house room/rm box
    north/n south/s east/e west/w northeast/ne northwest/nw southeast/se southwest/sw
"""
_GROUPS = [group.split("/") for group in _ABBREVIATIONS.split()]
ADDRESS_WORDS = {
    word: [other for group in _GROUPS if word in group for other in group]
    for words in _GROUPS
    for word in words
}
"""Each word for a kind of street or dwelling, with the words that can stand for it."""

COUNTRY = re.compile(
    r"(?i)[,\n]\s*(uk|united kingdom|england|scotland|wales|ireland|usa?"
    r"|united states( of america)?|canada|australia|new zealand|india"
    r"|germany|deutschland|france|spain|italy|netherlands)\s*$"
)
POSTCODE = re.compile(
    r"(?i)\b(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{4} ?(?-i:[A-Z]{2})"
    r"|\d{5}-\d{3,4}|\d{2,4}-\d{3,4}|\d{3} \d{2,3}|\d{4,6})\b"
)
