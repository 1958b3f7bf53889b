import math

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from simgym import SimgymError, load_policy
from simgym.runtime.devices import resolve_device
from simgym.runtime.presets import load_preset
from simgym.runtime.specs import call_with_options, parse_spec


def test_parsing():
    assert parse_spec("offline") == ("offline", {})
    assert parse_spec(" wait-k: k = 3 ") == ("wait-k", {"k": "3"})
    assert parse_spec("my.module:Policy:a=1,b=x/y") == ("my.module:Policy", {"a": "1", "b": "x/y"})
    assert parse_spec("org/model:prefix=translate it:") == ("org/model", {"prefix": "translate it:"})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("waitk", "Did you mean 'wait-k'"),
        ("wait-k:3", "not of the form key=value"),
        ("offline:k", "not of the form key=value"),
        ("wait-k:j=3", "Unknown option.*'j'.*Choose from: k"),
        ("wait-k:k=three", "cannot be 'three'"),
        ("wait-k:k=0", "greater than 0"),
        ("wait-k:k=1,k=2", "twice"),
        ("no_such_module:policy", "Cannot import 'no_such_module'"),
        ("math:pi", "not a policy"),
        ("runs/none", "no policy at runs/none"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, cause):
    with pytest.raises(SimgymError, match=cause):
        load_policy(spec)


KEYS = st.text("ak_", min_size=1, max_size=3)
VALUES = st.text("a1 .:=/-ü", max_size=8).map(str.strip).filter(bool)
NAMES = st.sampled_from(["wait-k", "comet", "org/model", "my.module:Policy", "dir/my file.py:build", "C:\\a.py:build"])


@settings(max_examples=300)
@given(NAMES, st.dictionaries(KEYS, VALUES, max_size=3), st.sampled_from(["", " "]))
def test_a_written_spec_is_read_back(name, options, space):
    listed = f",{space}".join(f"{key}{space}={space}{value}" for key, value in options.items())
    assert parse_spec(f"{space}{name}:{listed}" if options else name) == (name, options)


def part(k: int = 0, x: float = 0.0, on: bool = False):
    return k, x, on


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["k=", "x=", "on=", ",", ":", " ", "1", "-", ".", "e999", "nan", "true", "\n", "\0"])))
def test_any_options_give_typed_values_or_a_message(pieces):
    try:
        k, x, on = call_with_options(part, parse_spec("a-part:" + "".join(pieces))[1], "part")
    except SimgymError as error:
        assert "part" in str(error)
    else:
        assert (type(k), type(x), type(on)) == (int, float, bool) and math.isfinite(x)


PRESET = tomli_w.dumps({"quality": ["chrf"], "translators": {"en-de": "t5:prefix=Übersetze:"}})


@settings(max_examples=200)
@given(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.integers(0, 150), st.integers(0, 9), st.binary(max_size=2))
def test_a_damaged_settings_file_gives_settings_or_a_message(tmp_path, encoding, start, length, patch):
    path, whole = tmp_path / "own.toml", PRESET.replace("\n", "\r\n").encode(encoding)
    path.write_bytes(whole)
    assert load_preset(path).translator("en", "de") == "t5:prefix=Übersetze:"
    path.write_bytes(whole[:start] + patch + whole[start + length :])
    try:
        assert load_preset(path).quality
    except SimgymError as error:
        assert "own.toml" in str(error)


def test_a_users_class_gets_typed_options(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n    def __init__(self, k: int, rate=1):\n        self.given = k, rate\n    __call__ = print\n"
    )
    assert load_policy(f"{tmp_path}/mine.py:Mine:k=2,rate=0.5").given == (2, 0.5)
    with pytest.raises(SimgymError, match="needs the option k"):
        load_policy(f"{tmp_path}/mine.py:Mine")


def test_annotations_that_exist_for_type_checkers_only(tmp_path):
    (tmp_path / "typed.py").write_text("def build(k: 'int', log: 'Unseen' = None):\n    return lambda: k")
    assert load_policy(f"{tmp_path}/typed.py:build:k=2")() == 2


def test_presets(tmp_path):
    assert [load_preset(name).quality for name in ("lite", "standard", "paper")] == [
        ["bertscore"],
        ["comet"],
        ["comet", "comet-kiwi"],
    ]
    with pytest.raises(SimgymError, match=r"no translator for en-zh.*--translator"):
        load_preset("lite").translator("en", "zh")
    (tmp_path / "own.toml").write_text('qualty = ["chrf"]\nquality = ["chrf"]', encoding="utf-16")
    with pytest.raises(SimgymError, match=r"own\.toml: Unknown setting 'qualty'"):
        load_preset(tmp_path / "own.toml")


def test_a_missing_device_is_no_reason_to_use_another():
    with pytest.raises(SimgymError, match="'cuda:99' is not available"):
        resolve_device("cuda:99")
    with pytest.raises(SimgymError, match="Unknown device"):
        resolve_device("gpu")
