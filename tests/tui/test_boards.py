from string import ascii_lowercase, digits

from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.tui.boards.font import GLYPHS
from llmpsrl.tui.boards.tiles import Tile, TileRow, draw_game


def test_no_two_symbols_share_a_glyph():
    assert set(GLYPHS) == set(ascii_lowercase.upper() + digits)
    assert len(set(GLYPHS.values())) == len(GLYPHS)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    length=st.integers(1, 9),
    played=st.integers(1, 30),
    width=st.integers(36, 80),
    height=st.integers(12, 60),
    alphabet=st.sampled_from([ascii_lowercase, digits, "äöü" + ascii_lowercase, "一二三"]),
)
def test_a_board_fits_its_room_and_shows_the_latest_guess(length, played, width, height, alphabet):
    rows = [TileRow([Tile(alphabet[0], "near")] * length, [(f"#{n}#", "")]) for n in range(played)]
    rows += [TileRow([Tile()] * length)] * 3
    lines = draw_game(rows, alphabet, {}, width, height)
    assert len(lines) <= height
    assert max(line.rstrip().cell_length for line in lines) <= width
    assert any(f"#{played - 1}#" in line.plain for line in lines)
