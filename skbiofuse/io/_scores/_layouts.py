"""The layouts of the field's score files and keys, which both reading and writing follow."""

from typing import Any, NamedTuple


class Layout(NamedTuple):
    """A format without a header: its fields, and its genuine, impostor and spoof labels."""

    fields: str
    labels: tuple[Any, Any, Any] = (1, 0, 0)

    @property
    def columns(self) -> list[str]:
        """The role of each field."""
        return self.fields.split()


_TARGET = ("target", "nontarget", "spoof")
_BONA_FIDE = ("bonafide", "spoof", "spoof")

LAYOUTS = {
    "pyeer": Layout("score"),
    "two-column": Layout("label score", (1, -1, -1)),
    "kaldi-eer": Layout("score label", ("target", "nontarget", "nontarget")),
    "utterance": Layout("test score"),
    "kaldi": Layout("enrol test score"),
    "voxceleb": Layout("score enrol test"),
    "asvspoof-asv": Layout("attack label score", _TARGET),
    "bob4": Layout("claimed actual test score"),
    "speechbrain": Layout("enrol test label score"),
    "asvspoof-cm": Layout("test attack label score", _BONA_FIDE),
    "kaldi-labelled": Layout("enrol test score label", _TARGET),
    "bob5": Layout("claimed enrol actual test score"),
    "sasv": Layout("enrol test attack label score", _TARGET),
    "utterance-key": Layout("test label", _TARGET),
    "kaldi-key": Layout("enrol test label", _TARGET),
    "voxceleb-key": Layout("label enrol test"),
    "sasv-key": Layout("enrol test attack label", _TARGET),
    "asvspoof-key": Layout("enrol test environment attack label", _BONA_FIDE),
    "asvspoof2021-key": Layout("enrol test codec source attack label trim subset", _BONA_FIDE),
    "asvspoof2021-df-key": Layout(
        "enrol test codec source attack label trim subset vocoder task team gender_pair language",
        _BONA_FIDE,
    ),
    "asvspoof2021-pa-key": Layout(
        "enrol test room microphone distance attacker_room attacker_microphone replay_device "
        "attacker_distance label trim subset",
        _BONA_FIDE,
    ),
}
SCORE_FORMATS = ("table", "bob", *LAYOUTS)

BOB_HEADER = {
    "test": "probe_template_id",
    "actual": "probe_subject_id",
    "enrol": "bio_ref_template_id",
    "claimed": "bio_ref_subject_id",
}

# The header names of each role, as patterns for `normalize_header`, in order of precedence.
ROLE_PATTERNS = {
    "label": (
        r"(?!cm_label)(.*_)?label|(is_)?(genuine|target|match|mated)|target_?type|key|class|y|y_true",
        r"cm_label",
    ),
    "claimed": (r"claim(ed)?(_id|_person)?|bio_ref_subject_id", r"bio_ref_reference_id"),
    "actual": (r"(actual|real|true)(_id|_person)?|probe_subject_id", r"probe_reference_id"),
    "enrol": (
        r"(enroll?|model)(_?id)?|(bio_ref|enroll)_template_id",
        r"enroll?ment(_?id)?|spk",
        r"imageid",
    ),
    "test": (r"(test|probe|segment)(_?id)?|probe_template_id", r"file_?name|utt(erance)?(_?id)?"),
    "side": (r"side",),
    "imageid": (r"imageid",),
    "attack": (r"(probe_)?attack(_type)?",),
}
# The columns that identify a trial. NIST's `imageid` qualifies the model, and `side` the probe.
ID_COLUMNS = ("claimed", "actual", "enrol", "test")
ID_QUALIFIERS = {"enrol": "imageid", "test": "side"}
