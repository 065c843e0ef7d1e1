"""Every style. They use the terminal's own colours, so they suit a light one and a dark one.

Nothing is told by colour alone: each meaning also has a sign, or reverse or underlined text.
"""

from textual.theme import Theme

FAINT = "dim"
STRONG = "bold"
LABEL = "cyan"
GOOD = "green"
BAD = "bold red"
REMOVED = "red"
ODD = "bold magenta"
CHOSEN = "bold reverse green"
HOLE = "reverse magenta"
SECRET = "underline magenta"
MATCH = "bold underline black on bright_yellow"
SELECTED = "reverse"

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
        "footer-key-foreground": "ansi_cyan",
        "scrollbar": "ansi_bright_black",
        "scrollbar-hover": "ansi_cyan",
        "scrollbar-active": "ansi_cyan",
        "scrollbar-background": "ansi_default",
        "scrollbar-background-hover": "ansi_default",
        "scrollbar-background-active": "ansi_default",
    },
)


def of_outcome(passed: bool | None) -> tuple[str, str]:
    """A sign and its style."""
    return {True: ("✓", GOOD), False: ("✗", BAD), None: ("·", FAINT)}[passed]
