"""The light and the dark theme."""

import os

from textual.theme import Theme

_TILES = {
    "tile-right": "#2f8a4c",
    "tile-right-text": "#ffffff",
    "tile-near": "#e2b53e",
    "tile-near-text": "#241c05",
    "tile-absent-text": "#ffffff",
}

DARK = Theme(
    name="llmpsrl-dark",
    primary="#6ea8fe",
    secondary="#b197fc",
    accent="#6ea8fe",
    success="#51cf7a",
    warning="#e2b53e",
    error="#ff7b72",
    foreground="#e3e6ec",
    background="#11141a",
    surface="#1a1e27",
    panel="#242a36",
    variables={
        **_TILES,
        "tile-absent": "#434a59",
        "tile-empty": "#1e232d",
        "key-cap": "#2e3544",
        "faint": "#4a5263",
        "text-muted": "#98a1b2",
        "block-cursor-foreground": "#11141a",
        "footer-background": "#1a1e27",
        "scrollbar": "#4a5263",
        "scrollbar-background": "#1e232d",
    },
)

LIGHT = Theme(
    name="llmpsrl-light",
    primary="#1f62d0",
    secondary="#7048e8",
    accent="#1f62d0",
    success="#2b8a4a",
    warning="#a87400",
    error="#c92a2a",
    foreground="#1d2330",
    background="#fcfcfa",
    surface="#f0f1f3",
    panel="#e2e5ea",
    dark=False,
    variables={
        **_TILES,
        "tile-absent": "#737a87",
        "tile-empty": "#ebedf0",
        "key-cap": "#dcdfe5",
        "faint": "#b4bac5",
        "text-muted": "#5d6575",
        "block-cursor-foreground": "#ffffff",
        "footer-background": "#f0f1f3",
        "scrollbar": "#b4bac5",
        "scrollbar-background": "#ebedf0",
    },
)


def terminal_theme() -> Theme:
    """Light if the terminal says that its background is."""
    return LIGHT if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK
