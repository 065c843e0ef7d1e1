import re
from pathlib import Path

import pytest

from stillframe import Draft, Note, Policy, Snapshot, verify
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import to_entry
from stillframe._core.redact.profile.file import load_profile
from tests.fixtures.bundles import all_text, commands, keystrokes, records

PROFILE = """
names = ["Zoë Marie Müller-Okafor", "Will Page", "Li Wei", "王小明"]
addresses = ["Flat 3B, 14 Quillon Park Road, Reading, RG1 4XY, United Kingdom",
             "2250 North Elm Street Apt 9 Tacoma WA 98402-1177", "Lindenstraße 7, 10969 Berlin"]
emails = ["zmo.home@example.org", "info@zoes.example"]
phones = ["+44 7700 900123", "(415) 555-0134"]
numbers = ["GB29 NWBK 6016 1331 9268 19", "QQ123456C", 4000123412349876]
birth_dates = [1987-03-04]
other = ["Heron & Finch"]
"""
# What is between < and > must go, and the rest must stay.
SPELLINGS = """
Hello <Zoë>!|Hi <zoe>,|<MUELLER>|<Muller>-<Okafor>, <Zoe>|Dear <Z. Okafor>|<Okafor, Z.>|<Zoe O.>
/users/<zokafor>/|<okaforfamily>|<Zoe\u0308>|Ask <Will>.|<will.page>|<PAGE>|Mr <Li>|你好<王小明>先生
<14 Quillon Park Rd>|<QUILLON PARK ROAD>|<Apt 3B>|in <Reading>|<RG14XY>|<rg1 4xy>|<2250 N Elm St>
<Tacoma, WA 98402>|zip <98402>|<Lindenstr. 7>|<Lindenstrasse>|<10969>
user <zmo.home>|<zmo_home>|<z***e@example.org>|<07700 900 123>|<+447700900123>|<0044 7700 900123>
<+44 (0)7700-900123>|<+1 415.555.0134>|call <555-0134>|<gb29nwbk60161331926819>|account <31926819>
sort <60-16-13>|<QQ 12 34 56 C>|Visa **** <9876>|ending in <6819>|<4000-1234-1234-9876>
<4 March 1987>|<Mar 4th, 1987>|<04/03/1987>|<3/4/87>|<04.03.1987>|<4. März 1987>|<19870304>
<1987年3月4日>|<04-MAR-87>|<heron & finch>
You will see the page after reading it.|Page.navigate|an li and an LI|Park Lane is a Road|info
United Kingdom|14 items|4 April 1987|14 March 1987|order 9876543|exporting a street map
"""


@pytest.fixture
def profile(tmp_path):
    (path := tmp_path / "me.toml").write_text(PROFILE)
    return str(path)


def test_values_are_hidden_as_pages_write_them_and_common_words_stay(published, profile):
    cases = re.split("[|\n]", SPELLINGS.strip())
    out = published(*(to_entry(Note(text=re.sub("[<>]", "", it))) for it in cases), profile=profile)
    shown = [re.sub("⟦.*⟧", "_", note["text"]) for note in records(out)]
    expected = [re.sub("<.*>", "_", case) for case in cases]
    assert [it for it in zip(cases, shown, expected, strict=True) if it[1] != it[2]] == []
    assert not re.search("(?i)okafor|ller|zo[eë]", str(records(out)))
    assert verify(out).ok


def test_an_address_over_nodes_and_a_name_typed_key_by_key_are_hidden(published, profile):
    page = "<b>14 Quillon</b><b>Park Road</b><br>Reading<br>RG1&nbsp;4XY <i>••••</i><i>9876</i>"
    out = published(
        to_entry(Snapshot(text=page)), *commands(*keystrokes("Okafor" + "Li Wei")), profile=profile
    )
    assert re.sub("⟦.*?⟧|<.*?>", "", records(out)[0]["text"]).strip() == ""
    assert not re.search("Key[WF]", all_text(out))


def test_the_profile_is_started_once_and_used_until_it_is_turned_off(cli, stored, store, profile):
    cli.env["XDG_CONFIG_HOME"] = str(cli.folder / "config")
    stored(to_entry(Note(text="Ann Lee and Li Wei")), name="a")

    def hidden(*flags, **env):
        done = cli("publish", "a", "--dry-run", *flags, env=env)
        return re.findall("Ann Lee|Li Wei", done.stdout), "Using the profile" in done.stderr

    assert hidden() == ([], False)
    path = Path(cli("profile").stdout.strip())
    assert path.stat().st_mode & 0o077 == 0
    assert hidden() == ([], False)
    assert "is empty" in cli("publish", "a", "--dry-run", "--profile", path, code=2).stderr
    path.write_text(path.read_text().replace("names = []", 'names = ["Ann Lee"]'))
    assert "has 1 value" in cli("profile").stderr
    assert hidden() == (["Ann Lee"], True)
    assert hidden("--no-profile") == hidden(STILLFRAME_PROFILE="off") == ([], False)
    assert hidden("--profile", profile) == hidden(STILLFRAME_PROFILE=profile) == (["Li Wei"], True)
    assert (
        "Cannot read the profile" in cli("publish", "a", "--dry-run", "--profile=x", code=2).stderr
    )
    assert Draft("a", store=store, policy=Policy(profile=profile)).profile == Path(profile)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('adresses = ["x"]', "line 2, adresses: .* Did you mean addresses"),
        ('birth_date = "March 1987"', "line 2, birth_date: value 1 is not a whole date"),
        ('phones = ["12"]', "too short"),
        ("emails = ['a@b.c, d@e.f']", "not one e-mail address"),
        ("names = [Ann]", "not TOML"),
    ],
)
def test_a_mistake_stops_publishing_and_is_named(tmp_path, line, problem):
    (path := tmp_path / "me.toml").write_text(f"# Mine\n{line}\n")
    with pytest.raises(BadInput, match=problem):
        load_profile(path)
