import itertools

import numpy as np
import pytest
from conftest import TINY
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

import ivlab


@pytest.fixture(scope="module")
def trained(tmp_path_factory, cache):
    task = {"tasks": ["diarization"], "conversations": {"count": 12}, "tune": {"fb": [1, 3]}}
    recipe = TINY | task | {"systems": {"plda": TINY["systems"]["plda"]}, "sweep": {"diarization.window": [1.0]}}
    return ivlab.run(recipe, out=tmp_path_factory.mktemp("turns"), cache=cache, quiet=True)


@pytest.fixture
def call(files):
    """Two speakers, with twelve seconds each."""
    return np.concatenate([ivlab.read_audio(path)[0] for path in list(files.values())[:8]]), 16000


def random_turns(random, speakers):
    """Different speakers' turns overlap."""
    turns = []
    for speaker in range(speakers):
        edges = np.sort(random.uniform(0, 100, 2 * random.integers(1, 6))).round(3)
        turns += [(start, end, f"s{speaker}") for start, end in edges.reshape(-1, 2)]
    return turns


def annotation(turns):
    whole = Annotation()
    for track, (start, end, speaker) in enumerate(turns):
        whole[Segment(start, end), track] = speaker
    return whole


def has_tie(reference, hypothesis):
    """Whether two pairings share the most time. They have one DER, but may differ in JER."""
    shared = np.zeros((5, 5))
    shared[: len(reference.labels()), : len(hypothesis.labels())] = reference * hypothesis
    totals = {}
    for partners in itertools.permutations(range(5)):
        pairs = tuple(pair for pair in enumerate(partners) if shared[pair] > 0)
        totals[pairs] = round(sum(shared[pair] for pair in pairs), 6)
    return list(totals.values()).count(max(totals.values())) > 1


@pytest.mark.parametrize("skip_overlap", [False, True])
@pytest.mark.parametrize("collar", [0, 0.25])
def test_the_error_rates_are_those_of_pyannote(random, collar, skip_overlap):
    their_der = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    their_jer = JaccardErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    references, hypotheses, scored, expected, jers = {}, {}, {}, {}, {}
    for name in map(str, range(60)):
        references[name] = random_turns(random, random.integers(1, 4)) + [(100, 103, "last")]
        hypotheses[name] = random_turns(random, random.integers(1, 6))
        scored[name] = [(random.uniform(0, 20), 45), (random.uniform(50, 70), 103)]
        sides = annotation(references[name]), annotation(hypotheses[name])
        uem = Timeline([Segment(*span) for span in scored[name]])
        parts = their_der(*sides, uem=uem, detailed=True)
        rates = [parts[part] / parts["total"] for part in ("missed detection", "false alarm", "confusion")]
        expected[name] = rates
        if not has_tie(*their_jer.uemify(*sides, uem=uem, collar=2 * collar, skip_overlap=skip_overlap)):
            jers[name] = their_jer(*sides, uem=uem)

    ours = ivlab.der(references, hypotheses, collar=collar, skip_overlap=skip_overlap, uem=scored)
    for name, one in ours.recordings.items():
        assert [one.missed, one.false_alarm, one.confusion] == pytest.approx(expected[name], abs=1e-5), name
    assert ours.der == pytest.approx(abs(their_der), abs=1e-6)

    untied = {name: scored[name] for name in jers}
    with pytest.warns(UserWarning, match="not in the UEM"):
        ours = ivlab.der(references, hypotheses, collar=collar, skip_overlap=skip_overlap, uem=untied)
    assert {name: one.jer for name, one in ours.recordings.items()} == pytest.approx(jers, abs=1e-5)
    assert len(jers) >= 40 and ours.jer == pytest.approx(abs(their_jer), abs=1e-6)


def test_turns_are_files_mappings_or_lists(tmp_path):
    reference = [(0, 6, "anna"), (6, 10, "ben")]
    ivlab.write_rttm("call.rttm", reference)
    assert ivlab.read_rttm("call.rttm") == {"call": reference}
    (tmp_path / "call.uem").write_text("call 1 0 8\n")
    hypothesis = [(0, 5, 1), (5, 9, 2)]
    assert ivlab.der("call.rttm", hypothesis).der == ivlab.der(reference, hypothesis).der == 0.2
    assert ivlab.der("call.rttm", {"call": hypothesis}, uem="call.uem").der == 0.125
    with pytest.warns(UserWarning, match="`call`|`other`"):
        assert ivlab.der("call.rttm", {"other": hypothesis}).der == 1.9
    for bad in ([(0, np.nan, "a")], [(2, 1, "a")], [(0, 1)], [0, 1]):
        with pytest.raises(ValueError, match="help:"):
            ivlab.der(reference, bad)
    ivlab.draw_timeline("call.svg", reference)
    assert "anna" in (tmp_path / "call.svg").read_text(encoding="utf-8")


def test_a_model_gives_the_commands_turns(trained, call, command):
    from scipy.io import wavfile

    wavfile.write("call.wav", call[1], call[0])
    command("diarize", "--model", trained.folder / "model.h5", "--out", "found.rttm", "--num-speakers", 2, "call.wav")
    turns = trained.model().diarize(call, num_speakers=2)
    assert {turn.speaker for turn in turns} == {"speaker1", "speaker2"}
    assert ivlab.der("found.rttm", turns).der < 1e-3

    regions = trained.model().diarize("call.wav", [(1, 4.5)], max_speakers=1)
    assert regions == [(1, 4.5, "speaker1")]
    with pytest.warns(UserWarning, match="no speech"):
        assert trained.model().diarize((np.zeros(16000), 16000)) == []
    with pytest.raises(ValueError, match="number of speakers"):
        trained.model().diarize(call, num_speakers=0)


def test_verify_takes_one_speakers_turns(tiny, files, call):
    model, known = tiny.model(), list(files.values())[-1]
    cut = np.concatenate([call[0][:16000], call[0][48000:96000]]), 16000
    assert model.verify(known, call, spans=[(3, 6, "a"), (0, 1, "a")]).llr == model.verify(known, cut).llr
    with pytest.raises(ValueError, match="empty"):
        model.verify(known, call, spans=[])


def test_a_back_end_goes_to_vbx_and_diarizes_embeddings(trained, files):
    trained.model().export_vbx("vbx")
    with pytest.raises(ValueError, match="overwrite=True"):
        trained.model().export_vbx("vbx")
    model = ivlab.Model.from_vbx("vbx")
    paths = list(files.values())[:8]
    vectors = trained.model().embed(paths)
    assert model.verify(vectors[0], vectors[1]).llr == pytest.approx(trained.model().verify(*paths[:2]).llr, abs=1e-3)
    windows = np.repeat(vectors[[0, 7]], 20, axis=0)
    turns = model.diarize(windows, [(start, start + 2) for start in range(40)], num_speakers=2)
    assert turns == [(0, 20.5, "speaker1"), (20.5, 41, "speaker2")]


def test_the_results_have_a_table_of_diarization(trained):
    table = trained.to_dataframe()
    assert list(table.der) == [entry["der"] for entry in trained.json["diarization"]]
    assert table.der_difference[1] == pytest.approx(table.der[1] - table.der[0])
    assert table["diarization.window"][1] == 1.0
    assert trained.to_dataframe("verification").empty
