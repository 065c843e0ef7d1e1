"""The viewer's text styles and theme. They use the terminal's own colours, light or dark.

Colour alone never carries a meaning: each also has a sign, or reversed or underlined text.
"""

from textual.theme import Theme

StyledText = tuple[str, str]
"""A text and its Rich style."""
TextPart = str | StyledText

FAINT = "dim"
STRONG = "bold"
LABEL = "cyan"
GOOD = "green"
BAD = "bold red"
ALARM = "reverse bold red"
REMOVED = "red"
NOTICE = "bold magenta"
CHOSEN = "bold reverse green"
HOLE = "reverse magenta"
SECRET = "underline magenta"
MATCH = "bold underline black on bright_yellow"
SELECTED = "reverse"
OUTSIDE_SLICE = "dim strike"

OUTCOME_SIGNS: dict[bool | None, StyledText] = {
    True: ("✓", GOOD),
    False: ("✗", BAD),
    None: ("·", FAINT),
}
"""By whether a run or a check passed. None is for an unknown outcome."""

THEME = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_cyan",
    secondary="ansi_cyan",
    accent="ansi_cyan",
    warning="ansi_magenta",
    error="ansi_red",
    success="ansi_green",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "border": "ansi_cyan",
        "border-blurred": "ansi_bright_black",
        "block-cursor-foreground": "ansi_default",
        "block-cursor-background": "ansi_default",
        "block-cursor-text-style": "reverse",
        "block-hover-background": "ansi_default",
        "scrollbar": "ansi_bright_black",
        "scrollbar-hover": "ansi_cyan",
        "scrollbar-active": "ansi_cyan",
        "scrollbar-background": "ansi_default",
        "scrollbar-background-hover": "ansi_default",
        "scrollbar-background-active": "ansi_default",
    },
)
