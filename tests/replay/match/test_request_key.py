import pytest
import urllib3

from stillframe._core.evidence.datamodel.entries import Message, Request
from stillframe._core.replay.match.canonical_json import PromptEncoder
from stillframe._core.replay.match.ignore import IgnoreRules
from stillframe._core.replay.match.request_key import KeyRules, http_key, message_key
from tests.fixtures.long_runs import odd_bodies

FORM = "application/x-www-form-urlencoded"


def post(body=b"", target="/", kind="application/json", **headers):
    pairs = [(name.replace("_", "-"), value) for name, value in headers.items()]
    body = body.encode() if isinstance(body, str) else body
    return Request(
        method="POST", target=target, body=body, headers=(("Content-Type", kind), *pairs)
    )


def get(query):
    return post(target=f"/?{query}")


def form(body):
    return post(body, kind=FORM)


def multipart(*fields):
    body, kind = urllib3.encode_multipart_formdata(list(fields))
    return post(body, kind=kind)


def text(request, *ignore):
    rules = KeyRules(IgnoreRules(ignore), compares_headers=True)
    if isinstance(request, Message):
        return message_key(request, rules).text
    return http_key(request, None, rules).text


def sent(body, **fields):
    return Message(by="agent", body=body.encode(), **fields)


PICTURE = ("photo", ("a.png", b"\x89PNG\r\n\xff\r"))
MAIL = ("mail", ("a.eml", b"To: ada\r\n\r\nHello", "message/rfc822"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (post('{"a":1.0,"b":[1e2,0.50]}'), post('{ "b": [100.0, 0.5], "a": 1.00 }')),
        (post("[1]"), post("[1.0]")),
        (post("[1e999]"), post("[10.0e998]")),
        (post('{"a":"x:y","b":NaN}'), post('{"b":NaN,"a":"x\\u003ay"}')),
        (post('{"a":"\\ud800","b":1.0}'), post('{"b":1.0,"a":"\\ud800"}')),
        (get("a=x+y&b=%C3%A9"), get("b=%c3%a9&a=x%20y")),
        (form("a=1&b=x+y&a=2"), form("b=x%20y&a=1&a=2")),
        (multipart(("a", "1"), PICTURE, MAIL), multipart(MAIL, PICTURE, ("a", "1"))),
        (post(X_Tenant="a", If_Match="b"), post(if_match="b", x_tenant="a")),
        (post(), post(User_Agent="x", Accept="*/*", Accept_Language="*", X_Stainless_OS="Linux")),
        (post("{}"), post("{}", kind="application/json; charset=UTF-8")),
        (post(Sec_WebSocket_Protocol="a,api-key.1"), post(Sec_WebSocket_Protocol="a, api-key.2")),
        (post(), post(X_Amz_Date="1", traceparent="2", X_Request_Id="3", Cookie="a=b")),
    ],
)
def test_requests_that_mean_the_same_have_one_key(first, second):
    assert text(first) == text(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (post('{"id":9007199254740993.0}'), post('{"id":9007199254740992.0}')),
        (post('{"id":123456789012345678901234567}'), post('{"id":123456789012345678901234568}')),
        (post('{"sum":0.100000000000000000001}'), post('{"sum":0.100000000000000000002}')),
        (post("[1e999]"), post("[2e999]")),
        (post("[1e999]"), post("[null]")),
        (post("[1e-999]"), post("[0]")),
        (post("[NaN]"), post("[null]")),
        (post("[1]"), post("[true]")),
        (post("[1]"), post('["1"]')),
        (post("{}"), post("{}", kind="application/merge-patch+json")),
        (post(Accept="text/csv"), post(Accept="*/*")),
        (get("a=%0Ab"), get("a=%5Cnb")),
        (get("a=1%0A%3Fb=2"), get("a=1&b=2")),
        (multipart(("a", ("a", "1", "text/csv"))), multipart(("a", ("a", "1", "text/html")))),
        (post("1.10", kind="text/plain"), post("1.1", kind="text/plain")),
        (post('{"a":1,"a":2}'), post('{"a":2}')),
        (post('{"a":1,"a":"\\u003a"}'), post('{"a":":"}')),
        (post('{"a":1,"a":2}'), post('{"a":3,"a":2}')),
        (get("a"), get("a=")),
        (get("a%3Db=c"), get("a=b%3Dc")),
        (get("a=1&a=2"), get("a=2&a=1")),
        (get("a=%2541"), get("a=%41")),
        (get("a=%FF"), get("a=%FE")),
        (get("a=1"), form("a=1")),
        (form("a=1&a=2"), form("a=2&a=1")),
        (form("r[][x]=1&r[][y]=2&r[][x]=3"), form("r[][x]=1&r[][x]=3&r[][y]=2")),
        (form("a=1"), multipart(("a", "1"))),
        (post("a=1&b=2", kind="text/plain"), post("b=2&a=1", kind="text/plain")),
        (form("x=1 & y=2"), form(" y=2&x=1 ")),
        (multipart(PICTURE), multipart(("photo", ("a.png", b"\x89PNG\r\n\xff")))),
        (multipart(PICTURE), multipart(("photo", ("b.png", PICTURE[1][1])))),
        (multipart(("a", "1"), ("a", "2")), multipart(("a", "2"), ("a", "1"))),
        (post(If_Match='"1"'), post(If_Match='"2"')),
        (post(Range="bytes=0-9"), post()),
        (post(Accept_Language="de"), post(Accept_Language="fr")),
        (post(X_Pull_Request_Id="1"), post(X_Pull_Request_Id="2")),
        (sent("hello"), sent("hello", binary=True)),
    ],
)
def test_different_requests_have_different_keys(first, second):
    assert text(first) != text(second)


def test_a_run_of_the_first_release_has_its_headers_left_out():
    first, second = post(X_Tenant="a"), post(X_Tenant="b")
    rules = KeyRules(compares_headers=False)
    assert http_key(first, None, rules) == http_key(second, None, rules)


@pytest.mark.parametrize(
    ("rule", "first", "second"),
    [
        ("m[1].content", post('{"m":[1,{"content":"a"}]}'), post('{"m":[1,{"content":"b"}]}')),
        ("m[*].id", post('{"m":[{"id":1},{"id":2}]}'), post('{"m":[{"id":3},{}]}')),
        ("m[1]", post('{"m":[1,2]}'), post('{"m":[1]}')),
        ("$.params.nonce", post('{"params":{"nonce":1}}'), post('{"params":{}}')),
        ("$['a b'].c", post('{"a b":{"c":1}}'), post('{"a b":{"c":2}}')),
        ("metadata.*", post('{"metadata":{"a":1,"b.c":{"d":2}}}'), post("{}")),
        ("meta.io.x/y", post('{"meta":{"io.x/y":1}}'), post('{"meta":{"io.x/y":2}}')),
        ("nonce", post('{"a":[{"nonce":1}],"nonce":2}'), post('{"a":[{"nonce":3}]}')),
        ("$..a.b", post('{"x":{"a":{"b":1}}}'), post('{"x":{"a":{"b":2}}}')),
        ("[0].at", post('[{"at":1}]'), post('[{"at":2}]')),
        ("body[0].at", post('[{"at":1}]'), post('[{"at":2}]')),
        ("body", post("one"), post("two")),
        ("params.n", sent('{"params":{"n":1}}'), sent('{"params":{"n":2}}')),
        ("oauth_*", get("q=1&oauth_nonce=a"), get("oauth_token=b&q=1")),
        ("?t", get("t=1"), post()),
        ("user[token]", form("user[token]=1&a=1"), form("a=1&user%5Btoken%5D=2")),
        ("photo", multipart(PICTURE, ("a", "1")), multipart(("a", "1"))),
        ("X-NONCE*", post(x_nonce_a="1"), post()),
        ("header x-nonce", post(X_Nonce="1"), post(X_Nonce="2")),
    ],
)
def test_an_ignored_field_may_differ_or_be_absent(rule, first, second):
    assert text(first) != text(second)
    assert text(first, rule) == text(second, rule)


@pytest.mark.parametrize(
    ("rule", "first", "second"),
    [
        ("m[1].content", post('{"m":[{"content":"a"}]}'), post('{"m":[{"content":"b"}]}')),
        ("m[*].id", post('{"m":[{"c":[{"id":1}]}]}'), post('{"m":[{"c":[{"id":2}]}]}')),
        ("m[*].id", post('{"m":[{"id":1}]}'), post('{"m":[{"id":1},{"id":2}]}')),
        ("m[0]", post('{"m":[1,2]}'), post('{"m":[2]}')),
        ("$.id", post('{"order":{"id":1}}'), post('{"order":{"id":2}}')),
        ("$.id", get("id=1"), get("id=2")),
        ("?id", post('{"id":1}'), post('{"id":2}')),
        ("id", post('{"order_id":1}'), post('{"order_id":2}')),
        ("Nonce", post('{"nonce":1}'), post('{"nonce":2}')),
        ("a.b", post('{"x":{"a":{"b":1}}}'), post('{"x":{"a":{"b":2}}}')),
    ],
)
def test_a_rule_ignores_nothing_else(rule, first, second):
    assert text(first, rule) != text(second, rule)


@pytest.mark.parametrize("seed", range(8))
def test_a_key_is_the_same_whether_or_not_it_is_made_from_pieces(seed):
    rules = KeyRules(prompts=PromptEncoder())
    for body in odd_bodies(seed):
        sent = Request(method="POST", target="/chat", body=body)
        assert http_key(sent, None, rules) == http_key(sent, None)
