"""Names of people and places that are also everyday words of English, or of web pages."""

# Model-written. A name that is missing here is hidden in lower case too, which is the safe side.
_WORDS = frozenset(
    """
    amber angel april archer art ash august autumn baker ball bank banks banner barber bath bay
    beach bell berry best bill bird bishop black block blue bond book booth border box branch bridge
    bright brook brooks brown bush butler button buck call can carol carter case castle cat center
    central chance chase child chip church city clay cliff close cloud cook cooper corner cotton
    cross crystal daisy dale dark dawn day deal dean don dot down drew duke early earl english faith
    fast farmer field fields fine first fish fisher flag flood flower ford forest fort foster fox
    frame frank free friend frost garden gates gay gene glass gold golden good grace grand grant
    gray great green grey guest guy hall hand hardy harbor hazel head heath high hill hills holder
    holly home hood hope house hunt hunter iris island ivy jack jade jay job joy june key keys king
    knight lake lamb land lane large last law light lily line link little lock long lord love low
    lower main major man march mark market marks marsh mason master max may meadow middle miles mill
    miller mills min mobile moon more new nice nick noble north oak ocean old olive orange page park
    parker parks pat path pearl penny pine pool port porter post power price prince queen ray read
    reader reading real red reed rice rich river rob robin rock root rose row ruby rush sage sale
    salt sam sand school second self sharp shepherd shore short silver sky small snow son song south
    spring star start station stone storm strong style sue summer summers sun swift tab tan temple
    third top tower town tree true turner union upper valley van victor view violet walker wall ward
    water waters way weeks well wells west white wild will winter wise wolf wood woods worth young
    """.split()  # noqa: SIM905
)


def is_common_word(word: str) -> bool:
    """Two letters are a word, a tag or a unit in some language, whichever they are."""
    return word.lower() in _WORDS or (len(word) <= 2 and word.isascii() and word.isalpha())
