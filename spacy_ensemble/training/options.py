"""The typed options of the commands that train. `--help` imports this module, so it is light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_LABEL_DIRECTORY = "teacher-labels"
"""The name of the label store that `distill` uses beside its output."""


@dataclass(frozen=True)
class InputOptions:
    """How to read input files and saved pipelines.

    Attributes:
        allow_commands: Whether saved pipelines may run the programs that they name.
        format: The treebanks' CoNLL format, or None to infer it from each file's suffix.
        encoding: The character encoding of all input files.
    """

    allow_commands: bool
    format: str | None
    encoding: str


@dataclass(frozen=True)
class TrainingOptions(InputOptions):
    """How to build a pipeline.

    Attributes:
        lang: A language code that replaces the config's.
        preset: A preset name, a config file, or a directory for `choose_preset`.
        use_tags: Whether the members read the input's tags.
        vectors: A spaCy pipeline whose word vectors the members read.
        epochs: The number of epochs, or None to derive it from the treebank's size.
        seed: A random seed that replaces the config's.
        overrides: Config values by dotted key.
    """

    lang: str | None
    preset: str | None
    use_tags: bool
    vectors: str | None
    epochs: int | None
    seed: int | None
    overrides: dict[str, Any]


@dataclass(frozen=True)
class ReviewOptions(TrainingOptions):
    """The options of the `review` command. The inherited ones configure cross-validation.

    Attributes:
        input: The CoNLL file to review.
        model: The pipeline that scores the arcs. By default, the file's stored confidence is used,
            or else cross-validation.
        top: The number of arcs to list.
        folds: The number of cross-validation folds.
        json: Whether to write JSON Lines instead of text.
        html: A file for an additional HTML page.
        output: The output file, or None for standard output.
    """

    input: str
    model: str | None
    top: int
    folds: int
    json: bool
    html: str | None
    output: str | None


@dataclass(frozen=True)
class SupervisedOptions(TrainingOptions):
    """The options of the `train` command.

    Attributes:
        train: The treebank files to train on.
        dev: A treebank file that selects the best weights and fits the combiner.
        no_dev: Whether to train on all of `train`, and hold out no dev sentences.
        output: The directory to save the pipeline to.
    """

    train: list[str]
    dev: str | None
    no_dev: bool
    output: Path


@dataclass(frozen=True)
class LabellingOptions(InputOptions):
    """The options of the `label` command.

    Attributes:
        teacher: The teacher pipeline, or `en`.
        train: Treebank files whose gold trees the teacher scores.
        text: Plain-text or CoNLL files whose words the teacher labels.
        text_format: The format of `text`, or None to infer it from each file's suffix.
        labels: The directory of the label store, or None for the default of `distill`.
        jobs: The number of worker processes, or None for one for each core.
    """

    teacher: str
    train: list[str]
    text: list[str]
    text_format: str | None
    labels: Path | None
    jobs: int | None


@dataclass(frozen=True)
class DistillationOptions(SupervisedOptions, LabellingOptions):
    """The options of the `distill` command.

    Attributes:
        model: A trained student to fine-tune, or None to start from random weights.
        gold_repeats: The number of passes over the treebank in an epoch, or None to derive it from
            the size of the text.
        teach_segmentation: Whether the tokenizer and the segmenter also learn from the text.
    """

    model: str | None
    gold_repeats: int | None
    teach_segmentation: bool


@dataclass(frozen=True)
class AdaptationOptions(TrainingOptions):
    """The options of the `adapt` command. `lang` is the target language.

    Attributes:
        source: The source-language treebank files.
        lexicon: Lexicon files from the target into the source language. If empty, the lexicon is
            induced from `parallel`.
        text: Plain-text or CoNLL files in the target language.
        text_format: The format of `text`, or None to infer it from each file's suffix.
        parallel: Files of target sentences with their source-language translations.
        trees: Target-language treebank files to train on.
        dev: A target-language treebank file that fits the combiner.
        model: Pipelines trained on `source`, which replace the training of source models.
        rounds: The number of self-training rounds.
        output: The directory to save the pipeline to.
    """

    source: list[str]
    lexicon: list[str]
    text: list[str]
    text_format: str | None
    parallel: list[str]
    trees: list[str]
    dev: str | None
    model: list[str]
    rounds: int
    output: Path


@dataclass(frozen=True)
class SearchOptions(TrainingOptions):
    """The options of the `optimize` command.

    Attributes:
        train: The treebank files to train on.
        dev: The treebank file that scores each trial.
        lexicon: Lexicon files that translate `dev` and `trees`.
        trees: Further treebank files to train on, in the language of `dev`.
        minutes: The time budget of this run and earlier runs together.
        members: The number of members in the resulting config.
        output: The config file to write. Trials are stored beside it, with the suffix `.trials`.
    """

    train: list[str]
    dev: str
    lexicon: list[str]
    trees: list[str]
    minutes: float
    members: int
    output: Path
