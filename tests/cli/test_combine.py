"""`combine`, and the analysis of several systems in `evaluate`."""

import json
import shutil
from html.parser import HTMLParser
from itertools import count

import pytest

from ..helpers import assert_passes_udvalidate
from ..synthetic_treebank import format_conllu, parse_conll_text

PARSER_OUTPUT_NAMES = (
    "mate-{}.conll09 udpipe-{}.conllu malt-eager-{}.conll malt-swap-{}.conll spacy-{}.conllu"
).split()


@pytest.fixture
def write_parses(tmp_path):
    """A function that writes a one-sentence file for each list of heads, and returns the paths."""
    file_numbers = count()

    def write_files(*parses, forms="a b c", label="nsubj"):
        paths = [tmp_path / f"{next(file_numbers)}.conllu" for _ in parses]
        for path, heads in zip(paths, parses, strict=True):
            rows = (
                f"{word} {form} _ X _ _ {head} {label if head else 'root'}"
                for word, (form, head) in enumerate(zip(forms.split(), heads, strict=True), 1)
            )
            path.write_text(format_conllu(*rows), "utf-8")
        return paths

    return write_files


@pytest.fixture
def run_failing_command(run_cli):
    """A function that runs a command, asserts status 1 and no output, and returns its messages."""

    def run_command(*arguments):
        status, output, messages = run_cli(*arguments)
        assert (status, output) == (1, "")
        return messages

    return run_command


@pytest.fixture
def compute_las(run_passing_command):
    """A function that returns the LAS of a system file, all of whose sentences must be trees."""

    def evaluate_file(gold_path, system_path):
        output = run_passing_command("evaluate", gold_path, system_path, "--json")
        scores = json.loads(output)["systems"][str(system_path)]
        assert scores["non_trees"] == 0
        return scores["las"]

    return evaluate_file


class PageParser(HTMLParser):
    """Collects the tag names, the attribute names and the text nodes of a page."""

    def __init__(self):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, text):
        self.texts.append(text)


def read_heads(output):
    (sentence,) = parse_conll_text(output)
    return list(map(int, sentence.get_column("head")))


def get_parser_output_paths(data_directory, split):
    """Return the gold file of `split`, and five parsers' output files for it."""
    gold_path = data_directory / "treebanks" / "it_partut" / f"it_partut-ud-{split}.conllu"
    directory = data_directory / "parser-outputs"
    return gold_path, [directory / name.format(split) for name in PARSER_OUTPUT_NAMES]


def test_vote_keeps_non_tree_only_with_no_repair(run_cli, run_passing_command, write_parses):
    command = "combine", *write_parses([0, 1, 2], [2, 0, 1], [0, 0, 1]), "--method"
    status, output, messages = run_cli(*command, "vote", "--no-repair")
    assert (status, messages) == (0, "1 of 1 sentences are not trees.\n")
    assert read_heads(output) == [0, 0, 1]
    assert read_heads(run_passing_command(*command, "vote")) == [0, 1, 1]
    assert read_heads(run_passing_command(*command, "switch")) == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--no-repair", "--no-repair requires --method vote"),
        ("--method vote --no-repair --confidence", "conflicts with --no-repair"),
        ("--confidence --to conll09", "--confidence requires CoNLL-U output"),
        ("--dev-gold - --dev -", "only one input file can be standard input"),
        ("--dev-gold dev.conllu", "a dev file for each parser"),
    ],
)
def test_combine_rejects_conflicting_options(run_failing_command, write_parses, options, expected):
    assert expected in run_failing_command("combine", *write_parses([0, 1, 1]), *options.split())


def test_dev_files_determine_member_weights(run_passing_command, write_parses):
    paths = write_parses([0, 1, 1], [0, 1, 2])
    assert read_heads(run_passing_command("combine", *paths)) == [0, 1, 1]
    dev_options = "--dev-gold", paths[1], "--dev", *paths
    assert read_heads(run_passing_command("combine", *paths, *dev_options)) == [0, 1, 2]


def test_word_mismatch_error_names_file_and_line(run_failing_command, write_parses):
    paths = write_parses([0, 1, 1], [0, 1, 1]) + write_parses([0, 1, 1], forms="a b d")
    assert "2.conllu:3: the word is 'd'" in run_failing_command("combine", *paths)


def test_different_label_schemes_are_not_combined(run_cli, run_failing_command, write_parses):
    paths = write_parses([0, 1, 1], label="dobj") + write_parses([0, 1, 1], label="obj")
    assert "dobj against obj" in run_failing_command("combine", *paths)
    status, output, messages = run_cli("evaluate", paths[1], *paths, "--json")
    assert status == 0 and "Not combining" in messages
    assert list(json.loads(output)) == ["systems"]


def test_label_map_unifies_schemes(run_passing_command, write_parses, tmp_path):
    paths = write_parses([0, 1, 1], label="dobj") + write_parses([0, 1, 1], label="obj")
    (tmp_path / "map.csv").write_text("\ufeff# old, new\r\ndobj,obj\r\n", "utf-8")
    output = run_passing_command("combine", *paths, "--label-map", tmp_path / "map.csv")
    assert parse_conll_text(output)[0].get_column("deprel") == ["root", "obj", "obj"]


def test_label_map_error_names_line(run_failing_command, write_parses, tmp_path):
    (tmp_path / "map.csv").write_text("dobj\tobj\ndobj\n")
    command = "combine", *write_parses([0, 1, 1]), "--label-map", tmp_path / "map.csv"
    assert "map.csv:2:" in run_failing_command(*command)


def test_html_report_escapes_input_and_is_self_contained(
    run_passing_command, write_parses, tmp_path
):
    markup = {"forms": "<script> &amp; </svg>", "label": '"><img>'}
    paths = write_parses([0, 1, 1], [0, 1, 2], [2, 0, 0], **markup)
    assert "1 ≠ 2" in run_passing_command("evaluate", *paths, "--html", tmp_path / "page.html")
    page = PageParser()
    page.feed((tmp_path / "page.html").read_text("utf-8"))
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href"}
    assert page.texts.count("<script>") == page.texts.count("&amp;") == 3


def test_reparse_of_five_parsers_reaches_90_las(
    run_passing_command, compute_las, data_directory, tmp_path
):
    gold_path, paths = get_parser_output_paths(data_directory, "test")
    dev_gold_path, dev_paths = get_parser_output_paths(data_directory, "dev")
    arguments = *paths, "--dev-gold", dev_gold_path, "--dev", *dev_paths
    run_passing_command("combine", *arguments, "-o", tmp_path / "out.conllu")
    assert_passes_udvalidate(tmp_path / "out.conllu")
    las = compute_las(gold_path, tmp_path / "out.conllu")
    report = json.loads(run_passing_command("evaluate", gold_path, *arguments, "--json"))
    assert las == report["combinations"]["reparse"]["las"] >= 90
    assert [row["non_trees"] for row in report["systems"].values()] == [1, 0, 8, 0, 0]
    assert sum(row["words"] for row in report["agreement"]) == 3640
    assert max(report["worth"], key=report["worth"].get) == report["best_member"] == str(paths[0])


def test_duplicate_weak_members_do_not_outvote_strong_member(
    run_passing_command, compute_las, data_directory, tmp_path
):
    gold_paths, member_paths = {}, {}
    for split in "test", "dev":
        gold_paths[split], (mate, _, malt, *_) = get_parser_output_paths(data_directory, split)
        copies = [shutil.copy(malt, tmp_path / f"{split}{index}.conll") for index in range(3)]
        member_paths[split] = [*copies, mate]
    options = "--dev-gold", gold_paths["dev"], "--dev", *member_paths["dev"]
    run_passing_command("combine", *member_paths["test"], *options, "-o", tmp_path / "out.conllu")
    assert compute_las(gold_paths["test"], tmp_path / "out.conllu") > 89.7
