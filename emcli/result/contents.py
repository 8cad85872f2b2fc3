"""What the shape of a result's parameters says, for tables and figures alike."""

from emcli.result.saved import Document


def component_noun(document: Document) -> str:
    parameters = document["parameters"]
    return "state" if "transitions" in parameters else "cluster" if "centers" in parameters else "class"


def joint_columns(document: Document) -> list[str]:
    """The modelled columns that have no numbers of their own, but share the matrices of means or centres."""
    own = document["parameters"].get("columns", {})
    return [
        name
        for name, column in document["data"]["columns"].items()
        if column.get("role", "modelled") == "modelled" and own.get(name, {}).keys() <= {"family"}
    ]
