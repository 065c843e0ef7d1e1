import pytest

from stillframe._core.replay.routes.frontier import Frontier
from stillframe._core.replay.site.link_rules import Link, find_reason_to_avoid

SITE = "https://example.org"


@pytest.mark.parametrize(
    ("address", "text", "reason"),
    [
        ("/-/logout", "", "signs out"),
        ("/doku.php?id=start&do=logout", "", "signs out"),
        ("/account/signOut", "", "signs out"),
        ("/userlogout.php", "", "signs out"),
        ("/s/3", "Log out", "signs out"),
        ("/s/3", "Déconnexion", "signs out"),
        ("/s/3", "退出登录", "signs out"),
        ("/admin/books/book/3/delete/", "", "deletes"),
        ("/item?op=del&id=3", "", "deletes"),
        ("/i/3", "Remove this book from my list", "deletes"),
        ("/i/3", "Empty the bin", "deletes"),
        ("/cart/add/3", "", "buys"),
        ("/?add-to-cart=3", "", "buys"),
        ("/b/3", "Buy now", "buys"),
        ("/todo/add?title=milk", "", "may change something"),
        ("/post.php?id=3&_wpnonce=1f2e", "", "may change something"),
        ("/posts/3/upvote", "", "may change something"),
        ("/admin/books/book/add/", "Add book", None),
        ("/books?page=1", "Remove this filter", None),
        ("/orders?order=asc", "Orders", None),
        ("/static/icon-delete.svg", "", None),
        ("/books/like-water-for-chocolate", "Like Water for Chocolate, a novel", None),
        ("/blog/outdoors", "Catalog outline", None),
        ("/db/books?_sort=price&_facet=genre", "price", None),
    ],
)
def test_what_a_link_may_do(address, text, reason):
    assert find_reason_to_avoid(Link(SITE + address, text)) == reason


def test_a_link_that_a_script_turns_into_a_write_is_avoided():
    assert find_reason_to_avoid(Link(f"{SITE}/posts/3", "Bin", ("href", "data-turbo-method")))


def test_kinds_of_address_take_turns_and_one_bad_label_bars_an_address():
    frontier = Frontier([f"{SITE}/"])
    paths = "/", "/rows/1", "/rows/2", "/rows/2#top", "/about", "/x"
    links = [Link(SITE + path) for path in paths]
    frontier.add(SITE, [*links, Link(f"{SITE}/x", "Sign out"), Link("https://example.com/")], 1)
    frontier.add(SITE, [Link(f"{SITE}/x"), Link(f"{SITE}/far")], 2)
    order = [frontier.pop()[0].removeprefix(SITE) for _ in range(len(frontier))]
    assert order == ["/rows/1", "/about", "/rows/2", "/far"]
