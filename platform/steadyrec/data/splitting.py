"""The protocols: how an input is cut, what each part is ranked against, and what is hidden."""

import numpy as np

from steadyrec.data.cleaning import Ledger, clean, fingerprint
from steadyrec.data.cuts import BY_TIME, cut
from steadyrec.data.dataset import Dataset, HeldOut, Split, TrainingSet
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.rows import TEST, TRAIN, VALIDATION, Rows
from steadyrec.data.vocabulary import UNKNOWN
from steadyrec.errors import InputError

_CARVED_SHARE = 0.1
_SHARES = {"random": 0.2, "temporal": 0.2, "timeline": 0.2, "popularity": 0.1}  # of validation, and of test
_HOW = {
    "random": "at random",
    "temporal": "from the end of each user's history",
    "timeline": "from the end of one timeline for all users",
    "popularity": "so that held-out items are about equally frequent",
    "exposure": "with a mild tilt to rarely seen items",
}


def split_data(raw: RawData, options: DataOptions, ledger: Ledger) -> Split:
    """Clean and cut an input. The held-out parts may come out too small to use."""
    kind = _kind(raw, options)
    dataset = clean(raw, options, kind in BY_TIME, ledger)
    rows = dataset.rows.take(dataset.kept)
    carved = kind != "given" and TEST in raw.parts
    parts, unsplit = rows.given.copy(), rows.given == TRAIN
    if kind == "given":
        protocol = "Given train, validation and test; full ranking, with train items hidden."
    elif carved:
        parts[unsplit] = cut(dataset, rows.take(unsplit), kind, (_CARVED_SHARE, 0), options.seed)
        protocol = (
            f"Given train and test; validation is {_CARVED_SHARE:.0%} of train, carved {_HOW[kind]} ({kind}); "
            "test is ranked in full after a refit on all of train, with train items hidden."
        )
    else:
        share = _SHARES[kind]
        parts = cut(dataset, rows, kind, (share, share), options.seed)
        protocol = (
            f"{kind.capitalize()} split: {share:.0%} each for validation and test, taken {_HOW[kind]}; "
            "full ranking, with train items hidden, and validation items too for test."
        )

    train = dataset.training_set(rows.take(parts == TRAIN))
    final_train = dataset.training_set(rows.take(unsplit)) if carved else train
    hidden_from_test = None if TEST in raw.parts else rows.take(parts == VALIDATION)
    return Split(
        name=options.name or raw.name,
        synthetic=raw.synthetic,
        kind=kind,
        protocol=f"Synthetic data. {protocol}" if raw.synthetic else protocol,
        fingerprint=fingerprint(dataset),
        train=train,
        validation=_held_out(dataset, rows.take(parts == VALIDATION), train),
        validation_supplied=kind == "given",
        final_train=final_train,
        test=_held_out(dataset, rows.take(parts == TEST), final_train, hidden_from_test),
        dataset=dataset,
        parts=parts,
    )


def _kind(raw: RawData, options: DataOptions) -> str:
    if VALIDATION in raw.parts:
        if options.split:
            raise InputError(f"{raw.name} comes with train, validation and test, so leave out --split {options.split}.")
        return "given"
    train = raw.parts[TRAIN]
    dated = len(train) - train["time"].null_count if "time" in train.column_names else 0
    if options.split in BY_TIME and not dated:
        raise InputError(
            f"--split {options.split} needs times, and {raw.name} has none. Name them with --time-column, "
            "or use --split random."
        )
    if options.split == "exposure" and TEST not in raw.parts:
        raise InputError(
            "--split exposure needs a folder with a train file and a test file of randomly shown items, which no log "
            "can be cut into. For one log, the nearest is --split popularity."
        )
    usual = raw.split or "timeline"
    return options.split or ("random" if usual in BY_TIME and 2 * dated <= len(train) else usual)


def _held_out(dataset: Dataset, rows: Rows, train: TrainingSet, also_hidden: Rows | None = None) -> HeldOut:
    """A row whose user training never saw is left out. Any other row that no ranking can reach is a miss."""
    hidden = train.matrix
    if also_hidden is not None:
        hidden = hidden + dataset.matrix(also_hidden, train.users, train.items)
    users = dataset.users.numbers_in(train.users)[rows.users]
    counts = np.bincount(users[users != UNKNOWN], minlength=len(train.users))
    relevant = (dataset.matrix(rows, train.users, train.items) > hidden).astype(np.float32)
    return HeldOut(relevant, counts, hidden)
