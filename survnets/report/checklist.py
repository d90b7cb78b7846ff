"""What TRIPOD+AI asks of a paper, and only its author knows."""

from survnets.study.plan import Study


def remaining_items(study: Study) -> list[tuple[str, str]]:
    """The items' numbers, and what to write."""
    is_external, has_subgroups = study.is_external, study.by is not None
    has_centres = study.scheme is None and not is_external
    items = [
        ("1-4", "Title, abstract, background and aims, with the intended patients and users", True),
        (
            "5, 6",
            "Where and when the data arose, who was eligible, and how they were treated",
            True,
        ),
        ("7", "Any cleaning and checking before this table was made", True),
        ("8, 9", "How and when the outcome and predictors were measured, and any blinding", True),
        ("9a, 12c", "Why these predictors and these models were chosen", not is_external),
        ("10", "How the sample size was arrived at, and why it is enough", True),
        ("11", "Why values are missing, and why any patients were left out beforehand", True),
        ("12d, 23b", "Differences between centres, if there are several", not has_centres),
        ("12f, 24", "Any updating of the model that follows from this validation", is_external),
        ("14", "How fairness was addressed", True),
        ("15", "Any threshold for action, and its grounds", not is_external),
        ("16", "How the development and evaluation data differ", True),
        (
            "17-19",
            "Ethics, funding, interests, protocol, registration, sharing, public involvement",
            True,
        ),
        ("20a", "The flow of patients up to this table", True),
        ("20c", "These patients' characteristics beside those in development", is_external),
        ("22", "How others can get the saved model", not is_external),
        ("23a", "Performance in key subgroups, which by=COLUMN adds", not has_subgroups),
        ("25, 26", "Interpretation and limitations", True),
        ("27", "Use in current care, and next steps", True),
    ]
    return [(numbers, text) for numbers, text, remains in items if remains]
