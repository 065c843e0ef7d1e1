"""Values beside their labels, in each form in which an agent sees a page. All are made up."""

import json
import re
from base64 import b64encode
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillframe import seal
from stillframe._core.evidence.seal import tree
from stillframe._core.redact.detect import base64_texts, fast_search
from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.detect.labels import search
from stillframe._core.redact.detect.rules import numbers, tokens
from tests.fixtures.bundles import chat

SEED = "legal winner thank year wave sausage worth useful abandon ribbon yellow oxygen"
PRIVATE = [
    ("KEY", "API key", "9f2c4e6a8b0d1f3e5a7c9b2d4f6e8a0c"),
    ("KEY", "Secret access key", "q7Lm/Xw2Rk9+Tz4VbN8cYd1FhJ6sPa3GeU5oWiKx"),
    ("KEY", "Personal access token", "hb_Xk29fLq8Zr4TnV7wYc1M"),
    ("KEY", "Signing secret", "67e55044-10b1-426f-9247-bb680e5fe0c8"),
    ("KEY", "Two-factor secret", "KRSXG5CTMVRXEZLU"),
    ("KEY", "Can't scan it? Enter this code", "nb2w 45df oiza 4wtk mfzg k3tu"),
    ("KEY", "Setup key", "MFRG GZDF MZTW Q2LK"),
    ("KEY", "Licence key", "7HQ2K-WXR9B-44MCD-PT6YV-J8F3G"),
    ("KEY", "Recovery code", "k3x9-77qd-m2pa"),
    ("KEY", "Backup codes", "4821 0937"),
    ("KEY", "Recovery phrase", SEED),
    ("KEY", "API 密钥", "Xk29fLq8Zr4TnV7wYc1M"),
    ("KEY", "Токен", "Xk29fLq8Zr4TnV7wYc1M"),
    ("PASSWORD", "App password", "qhzt mwkc rbnx pfla"),
    ("PASSWORD", "Temporary password", "Wren&Otter;42"),
    ("PASSWORD", "Wi-Fi password", "amber-falcon-meadow"),
    ("PASSWORD", "Support PIN", "7391"),
    ("PASSWORD", "Verification code", "482 913"),
    ("PASSWORD", "Security answer", "Biscuit"),
    ("PASSWORD", "Mother's maiden name", "Van der Berg"),
    ("CARD", "CVV", "737"),
    ("BANK", "Account number", "31926819"),
    ("BANK", "Sort code", "60-16-13"),
    ("BANK", "Routing number", "021000021"),
    ("BANK", "IBAN", "GB00 NWBK 6016 1331 9268 19"),
    ("PERSONAL", "Passport no.", "X4471920"),
    ("PERSONAL", "Driving licence number", "MORGA753116SM9IJ"),
    ("PERSONAL", "Driver's license", "D123-4567-8901"),
    ("PERSONAL", "National Insurance number", "QQ 12 34 56 C"),
    ("PERSONAL", "Tax ID", "12-3456789"),
    ("PERSONAL", "Steuer-ID", "86 095 742 719"),
    ("PERSONAL", "护照号码", "E12345678"),
    ("PERSONAL", "Date of birth", "14 March 1987"),
    ("PERSONAL", "Geburtsdatum", "14.03.1987"),
    ("PHONE", "Teléfono", "612 34 56 78"),
]
HARMLESS = [
    ("Order number", "114-3928810-5521047"),
    ("Order", "ORD-2024-118273"),
    ("SKU", "HX4-22B9-K7Q1"),
    ("ISBN", "978-0-306-40615-7"),
    ("Total", "$1,299.00"),
    ("Created", "2024-03-14"),
    ("Version", "v2.14.1"),
    ("Tracking number", "1Z999AA10123456784"),
    ("Tracking", "9400 1000 0000 0000 0000 00"),
    ("Commit", "9e518110a1b2c3d4e5f60718293a4b5c6d7e8f90"),
    ("Request ID", "0b9d7c52-6f0e-4a57-8a43-0d1f2e3c4b5a"),
]


def each(row):
    return lambda pairs: "\n".join(row.format(*pair, n=n) for n, pair in enumerate(pairs, 1201))


def html(row):
    return lambda pairs: "".join(row.format(*map(escape, pair)) for pair in pairs)


def nodes(pairs):
    texts = [text for pair in pairs for text in pair]
    return [{"nodeId": n, "nodeName": "#text", "nodeValue": it} for n, it in enumerate(texts)]


LAYOUTS = {
    "line": each("{}: {}"),
    "two lines": each("{}\n{}"),
    "tabs": each("{}\t{}"),
    "markdown": each("| {} | {} |"),
    "aria": each("- term [ref=e{n}]: {}\n- definition [ref=e{n}]:\n  - code [ref=e{n}]: {}"),
    "aria field": each('- textbox "{}" [disabled] [ref=e{n}]: {}'),
    "aria table": each('- row:\n  - cell "{}" [ref=e{n}]\n  - cell "{}" [ref=e{n}]'),
    "numbered tree": each('[{n}] StaticText "{}"\n\t[{n}] StaticText "{}"'),
    "browser-use": each("\t{}\n\t*[{n}]<input type=text value={} readonly=true />"),
    "html table": html('<tr><th class="w-1/3">{}</th>\n  <td><code>{}</code></td></tr>'),
    "html form": html('<label for="f1">{}</label><input id="f1" value="{}" readonly>'),
    "json": lambda pairs: json.dumps(dict(pairs)),
    "json rows": lambda pairs: json.dumps([{"label": a, "value": b} for a, b in pairs]),
    "json nodes": lambda pairs: json.dumps(nodes(pairs)),
    "json in json": lambda pairs: json.dumps([json.dumps(dict(pairs))]),
}


def found(body):
    finder = SecretFinder()
    finder.add_body(body.encode())
    return finder.secrets()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_labelled_value_is_found_and_its_harmless_neighbours_are_not(layout):
    wrong = []
    for number, (hole_class, label, value) in enumerate(PRIVATE):
        neighbours = (HARMLESS * 2)[number % len(HARMLESS) :][:3]
        secrets = found(layout([neighbours[0], (label, value), *neighbours[1:]]))
        if secrets.get(value) != hole_class or any(it in secrets for _, it in neighbours):
            wrong.append((label, secrets))
    assert wrong == []


@pytest.mark.parametrize("password", ["Tr0ub4dor&3", "Marsh-Heron_Flies", "a&b;c-9_Z", "hunter2"])
@pytest.mark.parametrize(
    "task",
    [
        "Log in as ada with password {} and open the orders.",
        "Log in as ada with the password '{}'.",
        'Sign in (user "ada", password "{}")',
        "user ada / pass {}",
        "Use the credentials ada:{} to get in",
        "Log in as ada / {}, then pay",
        "Sign in to the shop with ada@shop.test and {}.",
        "my password is {}.",
        "The password for ada is {}",
        "Change the password to {}, please",
        "Type {} into the password field",
        "username: ada, pw: {}",
        "**Password:** `{}`",
        "password = {}",
        "DB_PASSWORD={}",
        "Server=db;User Id=ada;Password={};Encrypt=true",
        "redis://:{}@cache.test:6379",
        'page.fill("#password", "{}")',
        "Melde dich als ada mit dem Passwort {} an.",
        "Connecte-toi avec le mot de passe « {} ».",
        "Mi contraseña es {}.",
        "Войди как ada, пароль {}",
        "用户名ada、密码是{}然后登录",
        "パスワードは{}です",
        "비밀번호는 {}입니다",
    ],
)
def test_a_password_in_a_task_is_found_whole(task, password):
    secrets = found(json.dumps({"content": task.format(password)}))
    assert [it for it in secrets if secrets[it] == "PASSWORD"] == [password]


@pytest.mark.parametrize(
    ("task", "password"),
    [
        ("Log in as ada with password swordfish and pay.", "swordfish"),
        ("Log in as standard_user with password secret_sauce.", "secret_sauce"),
        ("Username: tomsmith, password: SuperSecretPassword!", "SuperSecretPassword!"),
        ("Sign in as ada with the password mypassword", "mypassword"),
        ("My password is swordfish.", "swordfish"),
        ("credentials ada:swordfish", "swordfish"),
        ("passphrase: correct horse battery staple", "correct horse battery staple"),
        ("The password is Summer2024!", "Summer2024!"),
    ],
)
def test_a_password_of_plain_words_is_found(task, password):
    assert found(task)[password] == "PASSWORD"


CODES = ["8f3k2-x9q1m", "tqwzp-hbnrd", "55012-9a7cc"]
LISTS = [
    "Recovery codes\nKeep them somewhere safe. Each works once.\n" + "\n".join(CODES),
    "Your backup codes are " + ", ".join(CODES) + ".",
    '- heading "Recovery codes"\n- list:\n' + "\n".join(f"  - listitem: {it}" for it in CODES),
    "<h2>Backup codes</h2><ol>" + "".join(f"<li><code>{it}</code></li>" for it in CODES),
    json.dumps({"recoveryCodes": CODES}),
    json.dumps({"strings": ["H2", "Recovery codes", "UL", "LI", *CODES]}),
]


@pytest.mark.parametrize("text", LISTS)
def test_each_code_of_a_list_is_found(text):
    assert set(found(text)) == set(CODES)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Seed phrase\n" + "\n".join(f"1. {it}" for it in SEED.split()), SEED.split()),
        ("Security question\nYour first pet?\nBiscuit\nEdit", ["Biscuit"]),
        ("Security question: Your first school?\nAnswer: Elm Grove", ["Elm Grove"]),
        ("482913 is your verification code.", ["482913"]),
        ("otpauth://totp/Shop:ada?secret=KRSXGZCTMVRXEZLU&issuer=Shop", ["KRSXGZCTMVRXEZLU"]),
        ("https://a.test/reset/MQ/c3x9ab-0f1e2d3c4b5a6978/", ["c3x9ab-0f1e2d3c4b5a6978"]),
        ("https://a.test/invite/x7Kp2mQ9", ["x7Kp2mQ9"]),
        ("https://a.test/magic?t=ImFkYSI.Z3k9Qw.x7Kp2mQ9vB", ["ImFkYSI.Z3k9Qw.x7Kp2mQ9vB"]),
        ("https://a.test/f.pdf?X-Amz-Expires=60&X-Amz-Signature=9f2c4e6a8b0d", ["9f2c4e6a8b0d"]),
        ('<input value="Xk29fLq8Zr4TnV7w" type="hidden" name="_csrf">', ["Xk29fLq8Zr4TnV7w"]),
        (
            "Name\tKey\tCreated\nci\tXk29fLq8Zr4TnV7w\t2024-03-14\nweb\tp0Rt5sBv8Nq2Lm6Z\t2024-05-01",
            ["Xk29fLq8Zr4TnV7w", "p0Rt5sBv8Nq2Lm6Z"],
        ),
        (
            "Name\tPassport\tBorn\nAda\tX4471920\t1987-03-14\nBo\tK9920417\t1990-11-02",
            ["X4471920", "1987-03-14", "K9920417", "1990-11-02"],
        ),
        ("请发邮件到ada@shop.test或者打电话", ["ada@shop.test"]),
        ("メールはada.l@shop.co.jpまでお願いします", ["ada.l@shop.co.jp"]),
        (
            "Pay DE89370400440532013000 now",
            ["DE89370400440532013000", "DE89 3704 0044 0532 0130 00"],
        ),
        (
            "536-22-1847, 390.533.447-05 or 12345678Z.",
            ["536-22-1847", "390.533.447-05", "12345678Z"],
        ),
        ("acme_live_Xk29fLq8Zr4TnV7wYc1M", ["acme_live_Xk29fLq8Zr4TnV7wYc1M"]),
        ("07700 900123 or 090-1234-5678", ["07700 900123", "090-1234-5678"]),
    ],
)
def test_just_these_values_are_found(text, values):
    assert set(found(text)) == set(values)


@pytest.mark.parametrize(
    "text",
    [
        "{radio:!0,password:!0,image:!0};e.password=null;let p=d3.select('#password')[0].value;",
        "Your password must have 12 characters. Password is required. Never share a password.",
        "Log in with your password and a code. The password is incorrect. Password: Show",
        'Password\nForgot password?\nSign in\nv2.14.1\n- textbox "Password" [ref=e12]',
        "Password last changed 2024-03-14. Passwords are hashed with SHA-256.",
        "def login(user, password: str):\n    connect(password=password, key=sorted_by_name)",
        '{"password": "Passwort", "key": "Enter", "frameId": "0A1B2C3D4E5F60718293A4B5C6D7E8F9"}',
        "API keys\nYou have no keys yet. See /docs/getting-started-with-the-api\nsk_live_••••4242",
        "Recovery codes\nYou have 8 single-use codes left.\nGenerated 14 March 2024\nRegenerate",
        "Renew your passport by 2025-06-30 for £88.50. Pin 2024 reports. Born to run, 1975.",
        'Security question\nYour first pet?\n- button "Change"',
        "https://shop.test/orders/100482913 https://shop.test/login/help?next=/account/settings",
        "000-12-3456, DE00370400440532013000, order 4111111111111111, 100 200 3000",
    ],
)
def test_text_that_only_mentions_a_secret_stays(text):
    assert found(text) == {}


def test_a_label_counts_again_when_a_page_changes_below_it():
    finder = SecretFinder()
    for value in "••••", "Xk29fLq8Zr4TnV7w":
        finder.add_text(f"API key\n{value}")
    assert list(finder.secrets()) == ["Xk29fLq8Zr4TnV7w"]


SEARCHES = [
    search._load_labels,
    tokens._load_vendors,
    numbers._make_search,
    base64_texts._compile_candidate,
]


@given(st.text(st.characters(exclude_categories=["C"]), min_size=3))
def test_base64_is_read_whatever_its_text_begins_with(start):
    assert "ann@shop.test" in found("x=" + b64encode(f"{start} ann@shop.test".encode()).decode())


def test_plain_python_finds_the_same_as_the_compiled_search(monkeypatch):
    def search_anew():
        for cached in SEARCHES:
            cached.cache_clear()
        pairs = [*((label, value) for _, label, value in PRIVATE), *HARMLESS]
        pages = [layout(pairs) for layout in LAYOUTS.values()]
        others = [
            "ghp_" + "Ab3d" * 9,
            "+44 20 7946 0958",
            "é" + b64encode(b"to ann@a.test").decode(),
        ]
        return [found(text) for text in [*pages, *LISTS, *others]]

    assert fast_search.IS_COMPILED
    with monkeypatch.context() as patch:
        patch.setattr(fast_search, "IS_COMPILED", False)
        plain = search_anew()
    assert all(plain)
    assert search_anew() == plain


def test_a_bundle_of_version_1_keeps_to_its_own_classes(stored, cli, monkeypatch):
    for name in "old", "new":
        stored(*chat("Sort code: 60-16-13, passport: X4471920", ["Done"]), name=name)
    with monkeypatch.context() as patch:
        patch.setattr(tree, "VERSION", 1)
        seal("old", store=cli.folder / ".stillframe")
    for name, labels in ("old", ["CARD1", "ID1"]), ("new", ["BANK1", "PERSONAL1"]):
        assert [it["label"] for it in cli.json("publish", name, "--out", name)["hidden"]] == labels


def test_a_bundle_has_no_value_of_a_page_in_any_layout(stored, cli):
    pairs = [*((label, value) for _, label, value in PRIVATE), *HARMLESS]
    words = "".join(f"<li>{word}</li>" for word in SEED.split())
    pages = [*(layout(pairs) for layout in LAYOUTS.values()), f"<h2>Seed phrase</h2>{words}"]
    stored(*chat("\n\n".join(pages), ["Done"]), name="a")
    cli("publish", "a", "--out", "out")
    [parts] = (cli.folder / "out").rglob("parts.jsonl")
    text = re.sub(r"\\[nt]", " ", parts.read_text())
    assert [value for _, _, value in PRIVATE if re.search(rf"\b{re.escape(value)}\b", text)] == []
    assert [value for _, value in HARMLESS if value not in text] == []


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("The lockbox behind the bins opens with 5517. Ring first.", "5517"),
        ("The lockbox opens with <b>5517</b>.", "5517"),
        ("Your temporary password is\nWren4Otter\n, or choose another", "Wren4Otter"),
        ("The password for your guest has been reset to <b>Wren4Otter</b>.", "Wren4Otter"),
        ('StaticText "The password is"\n  StaticText "wren-otter-fig"', "wren-otter-fig"),
        ("Your PIN is\n5517\n, so keep it safe", "5517"),
        ("Your new API key is\nXk29fLq8Zr4TnV7wYc1M\n. Copy it", "Xk29fLq8Zr4TnV7wYc1M"),
        ("Gate code\n20418", "20418"),
        ("Sign in (they texted me 204 881).", "204 881"),
        ("The code from my phone is 660412, so be quick", "660412"),
        ("The PIN that you need at the desk is 7391.", "7391"),
        ("Pay with my Visa, 737 on the back.", "737"),
        ("Three digits on the back: 737", "737"),
        ("The router takes admin / Wr3nOtter.", "Wr3nOtter"),
        ("Use\n\toperator\n\tWr3nOtter\nto get in", "Wr3nOtter"),
        ("<b>root</b> / <b>Wr3nOtter</b>", "Wr3nOtter"),
        ("Last login\nSafari 17.4.1.2b, 81.2.69.142, today", "81.2.69.142"),
        ("Device\tIP\nPixel\t2a02:c7c:5a1e::9f\nLaptop\t192.168.1.4", "2a02:c7c:5a1e::9f"),
    ],
)
def test_a_value_that_is_named_loosely_is_found(text, value):
    assert list(found(text)) == [value]


@pytest.mark.parametrize(
    "text",
    [
        "For no more SMS, send STOP to 60777",
        "Steel lockbox, order number 448120",
        "A padlock with 1200 reviews",
        "src/admin/Report2024Q1",
        "Admin\nSettings",
        "Your password is\nincorrect\n. Try again",
        "Backup codes\nShow\nLost them? Call 0808 164 1088.",
        '{"remoteIPAddress": "81.2.69.142"}',
        "This device\nFirmware\n3.18.0.44",
        "Call 0800 111 999 or 1-800-275-2273",
    ],
)
def test_what_only_looks_like_a_loosely_named_value_stays(text):
    assert found(text) == {}
