"""The site in headless Chromium. SIMGYM_TEST_CHROMIUM names the browser where it is not on the PATH."""

import os
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from simgym.evaluation.site import write_site
from simgym.evaluation.site.escaping import script
from simgym.evaluation.site.figures import system_looks
from simgym.evaluation.site.page import board_data

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
DUEL = "#page=episodes&a=de-cutter&b=de-wait-4"


@pytest.fixture(scope="module")
def tab():
    names = [os.environ.get("SIMGYM_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, filter(None, names))), None)):
        pytest.skip("Chromium is not on the PATH, and SIMGYM_TEST_CHROMIUM does not name it")
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=QUIET)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def visit(tab, site):
    """Opens an address of the site. Afterwards, the page must have kept to its folder and logged no error."""
    roots, requests, errors = [], [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: errors.append(message.text) if message.type in ("error", "warning") else None,
        "pageerror": lambda error: errors.append(str(error)),
    }

    def go(address="", root=None, width=1280):
        roots.append(root or site.as_uri())
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto("about:blank")
        tab.goto(f"{roots[-1]}/index.html{address}")
        tab.wait_for_selector("main:not([aria-busy]) > :not(noscript)")
        return tab

    go.requests, go.errors = requests, errors
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield go
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert requests and [url for url in requests if not url.startswith(tuple(f"{root}/" for root in roots))] == []
    assert errors == []


def names(page):
    return page.locator("tbody th")


def test_entries_sort_filter_and_lead_to_a_comparison(visit, hostile):
    page = visit("#page=entries")
    expect(names(page)).to_have_text(["wait-k k=1", "_cutter", "wait-k k=4", hostile])
    page.get_by_role("button", name="chrF").press("Enter")
    expect(names(page)).to_have_text(["_cutter", "wait-k k=4", hostile, "wait-k k=1"])  # 9 is less than 20.
    page.get_by_role("button", name="chrF").click()
    expect(names(page)).to_have_text(["wait-k k=1", hostile, "wait-k k=4", "_cutter"])
    expect(page.locator("[aria-sort=ascending]")).to_have_text("chrF")
    for order in ([hostile, "wait-k k=4", "_cutter"], ["_cutter", "wait-k k=4", hostile]):
        page.get_by_role("button", name=hostile).click()
        expect(names(page)).to_have_text([*order, "wait-k k=1"])  # It has no such score.

    page.get_by_label("Tick _cutter").check()
    page.get_by_label("Show").select_option("Passed the unread-words test")
    expect(names(page)).to_have_text(["wait-k k=4", "wait-k k=1"])
    page.get_by_label("Filter by name").fill("K=4 wait")
    expect(names(page)).to_have_text(["wait-k k=4"])
    assert not [url for url in visit.requests if "/episodes/" in url or "/sentences/" in url]

    page.get_by_label("Tick wait-k k=4").check()
    page.get_by_role("button", name="Compare two ticked").click()
    expect(page.locator(".who")).to_have_text(["A_cutter", "Bwait-k k=4"])
    loaded = sorted(url.rpartition("/")[2] for url in visit.requests if "/episodes/" in url)
    assert loaded == ["de-cutter.js", "de-wait-4.js"]
    page.go_back()
    expect(names(page)).to_have_text(["wait-k k=4"])


def test_the_ranking_draws_curves_and_explains_a_win(visit, site):
    page = visit()
    points = page.locator(".chart a")
    expect(points).to_have_count(4)
    points.first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_contain_text("_cutter: chrF 80.00 [78.00, 83.00]")
    early, cutter, late = (points.nth(at).bounding_box() for at in range(3))
    assert early["x"] < cutter["x"] < late["x"] and cutter["y"] < late["y"] < early["y"]
    page.get_by_role("button", name="wait-k").click()
    expect(points).to_have_count(2)

    links = page.locator("a[download]").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    written = {path.relative_to(site).as_posix() for path in site.glob("[tf]*/de-*")}
    assert set(links) == {path for path in written if not path.startswith(("tables/de-entries", "tables/de-actions"))}

    page.locator("#de-low").get_by_role("link", name="Compare").first.click()
    expect(page.locator(".tally")).to_contain_text("In chrF, A is ahead on 2 sentences, B on 1, and 0 are level.")


def test_sentences_are_sorted_by_the_difference_between_two_entries(visit):
    page = visit(DUEL)
    gaps, title = page.locator(".sentences b"), page.locator("article h2")
    expect(gaps).to_have_text(["+60.00", "+30.00", "−30.00"])
    expect(title).to_have_text("Sentence 2")
    page.get_by_role("listbox").press("ArrowDown")
    expect(title).to_have_text("Sentence 1")
    page.reload()
    expect(title).to_have_text("Sentence 1")
    page.get_by_label("Order").select_option("B gains most")
    expect(gaps).to_have_text(["−30.00", "+30.00", "+60.00"])
    page.get_by_label("With the action").select_option("DROP")
    expect(gaps).to_have_text(["+30.00"])
    page.get_by_label("With the text").fill("Tomaten")
    expect(title).to_have_text("No sentence matches")


def test_less_lag_counts_as_a_gain(visit):
    page = visit("#page=episodes&a=de-wait-1&b=de-wait-4")
    page.get_by_label("Sort by").focus()
    page.get_by_label("Sort by").select_option("lag_s")
    expect(page.locator(".tally")).to_contain_text("In lag_s, A is ahead on 3 sentences, B on 0")
    expect(page.get_by_label("Sort by")).to_be_focused()
    gaps = [float(text.replace("−", "-")) for text in page.locator(".sentences b").all_inner_texts()]
    assert gaps == sorted(gaps) and gaps[0] < gaps[-1] < 0


def test_an_episode_shows_both_timelines_each_move_and_the_backlog(visit, board):
    trace = next(entry for entry in board.groups[0].entries if entry.id == "de-cutter").traces()[0]
    page = visit(f"{DUEL}&sentence=1")
    expect(page.locator(".translation mark")).to_have_text(["machten", "bauten"])
    side = page.locator("svg .side-a")
    expect(side.locator(".speaker text")).to_have_text(list(trace.sentence.words))
    expect(side.locator(".struck")).to_have_text(["um"])
    expect(side.locator(".interpreter text")).to_have_text(list(trace.units))
    lefts = "blocks => blocks.map(block => block.x.baseVal.value)"
    heard, said = (side.locator(f".{lane} rect").evaluate_all(lefts) for lane in ("speaker", "interpreter"))
    px_per_s = (heard[-1] - heard[0]) / trace.sentence.word_start(5)
    assert [(left - heard[0]) / px_per_s for left in said] == pytest.approx(trace.onsets, abs=0.005)

    moves = page.locator(".moves tbody td:nth-of-type(1) .move")
    expect(moves.locator(".chip")).to_have_text([step.move.action.name for step in trace.steps])
    expect(moves.nth(1).locator("del")).to_have_text("um")
    expect(moves.nth(4)).to_contain_text("in place of DROP")
    last_backlog = page.locator(".moves tbody td:nth-of-type(2)").last
    expect(last_backlog).to_have_text(f"{trace.busy_until_s - trace.steps[-1].time_s:.2f}")
    queued_s = sum(onset - commit for onset, commit in zip(trace.onsets, trace.commit_times, strict=True)) / 5
    expect(page.locator(".tile", has_text="Queued").locator("> span").first).to_have_text(f"A{queued_s:.2f}")


def test_hostile_text_stays_text_and_every_page_fits_a_phone(visit, hostile):
    page = visit(width=360)
    assert page.title() == f"</title>{hostile}"
    shown = {
        "page=ranking": ".legend button",
        "page=entries": "#de-entries th",
        "page=actions": "#de-actions th",
        "page=entry&a=de-odd": "dd",
        "page=published": "#paper th",
        "page=refused": "#refused td",
        "page=episodes&a=de-odd&b=de-cutter&sentence=3": ".translation",
    }
    for address, selector in shown.items():
        page.evaluate("address => location.hash = address", address)
        expect(page.locator(selector).filter(has_text=hostile).first).to_be_visible()
        assert page.evaluate("[window.hacked, document.querySelector('body :is(script, img)')]") == [None, None]
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
    for fit in (False, True):
        page.get_by_label("Fit to width").set_checked(fit)
        assert (page.locator(".timeline svg").bounding_box()["width"] < 360) == fit


def test_chinese_episodes_from_a_server_below_its_root(visit, site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            page = visit(DUEL, f"http://127.0.0.1:{server.server_port}/{site.as_uri().rpartition('/')[2]}")
            page.get_by_label("Board").select_option("Chinese")
            expect(page.locator(".translation[lang=zh]")).to_have_text("自己种西红柿并不需要菜园。")
            expect(page.locator(".interpreter text")).to_have_text(list("自己种西红柿并不需要菜园。"))
        finally:
            server.shutdown()


def test_what_is_missing_is_said(visit, board, site, tmp_path):
    shutil.copytree(site, tmp_path / "copy")
    (tmp_path / "copy/data/episodes/de-wait-4.js").write_text("")
    page = visit(DUEL, (tmp_path / "copy").as_uri())
    expect(page.get_by_role("alert")).to_contain_text("Cannot load data/episodes/de-wait-4.js")
    page.evaluate("location.hash = 'page=episodes&a=gone'")
    expect(page.get_by_role("alert")).to_have_text("This board has no such entry.")

    scores_only = board_data(board, system_looks(board), episodes=False)
    (tmp_path / "copy/data/board.js").write_text(script("board", scores_only))
    page = visit(DUEL, (tmp_path / "copy").as_uri())
    expect(page.locator("nav [aria-current]")).to_have_text("Ranking")
    expect(page.locator("a[href*=episodes]")).to_have_count(0)

    write_site(replace(board, groups=(), refused=(), published=()), tmp_path / "empty")
    expect(visit("", (tmp_path / "empty").as_uri()).get_by_role("alert")).to_have_text("This board is empty.")
