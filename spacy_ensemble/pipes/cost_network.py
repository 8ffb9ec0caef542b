"""Loading of the network for Shi and Chen's `parsing_cost` from a saved pipeline."""

from ..errors import InputError
from ..parsers.shi_chen.network import CostNetwork, is_cost_parser
from .base import ParserPipe
from .loading import load_pipeline


def load_cost_network(pipeline: str) -> CostNetwork:
    """Copy the first suitable transition parser of a pipeline: a component or an embedded member.

    Members cannot import this module, so it is registered as `spacy_ensemble.load_cost_network.v1`.

    Args:
        pipeline: A directory or a package name.

    Raises:
        InputError: If the pipeline cannot be loaded, or has no suitable parser.
    """
    try:
        nlp, _ = load_pipeline(pipeline)
    except InputError as error:
        raise InputError(f"parsing_cost: {error}") from None
    configs = nlp.config.interpolate()["components"]
    for name, component in nlp.pipeline:
        members = component.engine.embedded.members if isinstance(component, ParserPipe) else {}
        for key, member in members.items():
            config = configs[name]
            if "model" not in config:  # An ensemble, whose `members` is None if it is built in.
                config = dict(config.get("members") or {}).get(key)
            if config and is_cost_parser(member):
                return CostNetwork(config["model"], member.to_state())
    raise InputError(
        f"parsing_cost: {pipeline} has no trained transition_parser that is arc_eager, reads "
        "forward and needs no vectors or shared encoder. Train one with --preset shi-chen-cost."
    )
