from tests.fuzz import fuzz_readers, fuzz_scenes


def test_readers_mutated_input_returns_scene_or_raises_input_error(tmp_path):
    counts, failures = fuzz_readers(seed=0, count=25, directory=tmp_path)
    assert failures == []
    readers = {name.rpartition(" ")[0] for name in counts}
    assert all(counts[f"{name} accepted"] and counts[f"{name} rejected"] for name in readers), (
        counts
    )


def test_random_scenes_saved_and_reopened_give_same_runs(tmp_path):
    assert fuzz_scenes(seed=0, count=4, directory=tmp_path) == []
