"""The Python interface, on PoCL and on both routes of the fake CUDA driver."""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import twofold

BUILT = Path(os.environ["TWOFOLD_BUILT"])
TWOFOLD = BUILT / "bin/twofold"
SCENARIOS = [sys.executable, "-B", Path(__file__).with_name("scenarios.py")]
FAKE_DRIVER = {"LD_LIBRARY_PATH": str(BUILT / "tests/fake-cuda"), "FAKE_CUDA_EXPORTS": "1"}
MISMATCH = 86
NOT_PROTECTED = 87

every_route = pytest.mark.parametrize("route", ["opencl", "rewritten", "unchanged"])
rewritten_routes = pytest.mark.parametrize("route", ["opencl", "rewritten"])


def flip(launch):
    return ["--fault", f"kernel=advance,launch={launch},replica=0,bit=3"]


def unrecovered_flip(launch):
    return [*flip(launch), "--on-mismatch", "stop"]


@dataclass
class Run:
    status: int
    said: list
    errors: str
    record: dict


@pytest.fixture(scope="session")
def cubin(tmp_path_factory):
    path = tmp_path_factory.mktemp("cubins") / "advance.cubin"
    environment = os.environ | FAKE_DRIVER | {"FAKE_CUDA_PTXAS": os.environ["PTXAS"]}
    subprocess.run([BUILT / "tests/cuda_client_dlopen", "WriteCubin", path], env=environment, check=True)
    return path


@pytest.fixture
def start(request, tmp_path):
    def start_scenario(route, options, *scenario, command="run", **variables):
        if route != "opencl":
            if not (BUILT / "tests/fake-cuda").exists():
                pytest.skip("the CUDA half is not built")
            ptx = BUILT / "tests/cuda-files/advance.ptx"
            image = request.getfixturevalue("cubin") if route == "unchanged" else ptx
            variables |= FAKE_DRIVER | {"SCENARIO_IMAGE": str(image)}
        report = tmp_path / "record.json"
        words = [TWOFOLD, command, "--report", report, *options, "--", *SCENARIOS, *scenario]
        done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, timeout=200)
        print(done.stderr)
        said = [json.loads(line) for line in done.stdout.splitlines()]
        return Run(done.returncode, said, done.stderr, json.loads(report.read_text()))

    return start_scenario


@every_route
def test_clean_blocks_pass_at_the_first_call(start, route):
    run = start(route, ["--require-all"], "serve")
    assert (run.status, run.said) == (0, [{"outcomes": 5 * ["right"], "calls": 5, "restores": 0}])
    assert [row["route"] for row in run.record["kernels"]] == ["unchanged" if route == "unchanged" else "rewritten"]


@every_route
@pytest.mark.parametrize("policy", ["recover", "stop", "continue"])
def test_a_mismatch_is_survived_by_restoring_and_calling_again(start, route, policy):
    # The one mirror leaves no room for the copy that would recover the launch.
    limit = [] if route == "unchanged" else ["--mirror-limit", "2K"]
    run = start(route, [*flip(3), "--on-mismatch", policy, *limit], "serve", "yes")
    assert run.said == [{"outcomes": 5 * ["right"], "calls": 6, "restores": 1}]
    assert (run.status, run.record["verdict"], run.record["program_status"]) == (MISMATCH, "fault", 0)
    assert [event["raised"] for event in run.record["faults"]["events"]] == [True]
    assert "FAULT: the program was told in a checked block" in run.errors


@every_route
def test_a_recovered_fault_raises_nothing(start, route):
    run = start(route, [*flip(3), "--checkpoint"], "serve")
    assert (run.status, run.record["verdict"]) == (0, "recovered")
    assert run.said == [{"outcomes": 5 * ["right"], "calls": 5, "restores": 0}]


def test_the_unchanged_route_needs_no_restoring(start):
    assert start("unchanged", flip(3), "serve").said == [{"outcomes": 5 * ["right"], "calls": 6, "restores": 0}]


def test_the_last_attempt_raises(start):
    run = start("unchanged", flip(3), "serve", "no", "1")
    assert run.said[0]["outcomes"] == ["right", "right", "mismatch", "right", "right"]


@rewritten_routes
def test_suspect_memory_fails_every_block_until_it_is_restored(start, route):
    assert start(route, unrecovered_flip(3), "serve").said[0]["outcomes"] == 2 * ["right"] + 3 * ["suspect"]


@every_route
def test_damage_to_lasting_data_never_passes_as_checked(start, route):
    failed = "mismatch" if route == "unchanged" else "suspect"
    assert start(route, unrecovered_flip(1), "damage_weights").said == [{"outcomes": [failed, failed, "right"]}]


@every_route
def test_another_thread_never_gets_what_a_block_got_wrong(start, route):
    run = start(route, unrecovered_flip(1), "bystander")
    assert run.said == [{"outcome": "mismatch" if route == "unchanged" else "suspect"}]
    assert run.status == MISMATCH
    assert "FAULT: the program was stopped" in run.errors


@every_route
def test_a_mismatch_after_a_block_ends_the_process(start, route):
    run = start(route, unrecovered_flip(2), "after_a_block")
    assert (run.status, run.said) == (MISMATCH, [{"outcome": "right"}])


@pytest.mark.parametrize(
    ("options", "raised", "context"), [([], "KeyError", "NoneType"), (unrecovered_flip(1), "Mismatch", "KeyError")]
)
def test_only_a_mismatch_replaces_the_blocks_own_exception(start, options, raised, context):
    assert start("opencl", options, "own_exception").said == [{"raised": raised, "context": context}]


@every_route
@pytest.mark.parametrize("recovers", [False, True])
def test_a_callback_learns_the_step_even_if_the_process_is_stopped(start, route, recovers):
    run = start(route, [*flip(2), "--checkpoint"] if recovers else unrecovered_flip(2), "callback", RANK="3")
    (seen,) = run.said
    assert (seen["step"], seen["recovered"], run.status) == ("4812", recovers, 0 if recovers else MISMATCH)
    assert seen["text"].startswith("step 4,812, rank 3: mismatch in")
    assert run.record["faults"]["events"][0]["step"] == "4812"
    assert "twofold: step 4,812, rank 3: mismatch in" in run.errors
    assert "ZeroDivisionError" in run.errors


@every_route
def test_unprotected_regions_are_listed_and_never_read_as_checked(start, route):
    run = start(route, ["--require-all"], "regions")
    assert run.said == [{"outcome": "right", "verdict": "partly_checked", "launches": [4, 60]}]
    assert (run.status, run.record["verdict"]) == (NOT_PROTECTED, "partly_checked")
    assert {row["reason_code"]: row["launches"] for row in run.record["kernels"]} == {None: 4, "outside_region": 60}


@pytest.mark.parametrize("route", ["rewritten", "unchanged"])
def test_a_graph_follows_the_region_of_each_launch(start, route):
    run = start(route, [], "graph_in_regions")
    assert (run.status, run.record["launches"]) == (0, {"total": 30, "protected": 20, "unprotected": 10})


def test_a_block_that_checks_nothing_raises(start):
    assert "it launched nothing" in start("opencl", [], "empty_block").said[0]["outcome"]
    outcomes = start("opencl", ["--scheme", "none"], "serve").said[0]["outcomes"]
    assert all(outcome.startswith("not checked: the block was not checked") for outcome in outcomes)


def test_an_unprotected_launch_fails_its_block_unless_that_allows_it(start, tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[[kernel]]\nmatch = "other"\nscheme = "none"\n')
    refused, allowed, later = start("opencl", ["--config", rules], "partly_protected").said[0]["outcomes"]
    assert "some launches of the block ran unchecked" in refused and "other" in refused
    assert (allowed, later) == ("right", "right")


@every_route
def test_the_record_has_all_verdicts_and_opens_in_report(start, route, tmp_path):
    own = tmp_path / "own.json"
    own.touch()
    assert start(route, [], "save_record", own).status == 0
    assert "program_status" not in json.loads(own.read_text())
    shown = subprocess.run([TWOFOLD, "report", own], capture_output=True, text=True)
    assert "1 of 1 launch protected (scheme diverse), no mismatch" in shown.stdout + shown.stderr


@pytest.mark.parametrize("route", ["opencl", "unchanged"])
@pytest.mark.parametrize("has_fault", [False, True])
def test_a_watch_raises_its_faults_and_promises_no_check(start, route, has_fault):
    options = ["--budget", "100%", "--scratch", "128M"] + has_fault * ["--fault", "launch=6"]
    run = start(route, options, "watched", command="watch")
    refusal, end = run.said
    assert "only samples" in refusal["warning"] and "only samples" in refusal["outcome"]
    if has_fault:
        assert (run.status, end) == (MISMATCH, {"step": "validation", "called": True})
    else:
        assert run.status == 0 and end["status"].startswith("sampled: ")


@pytest.mark.parametrize("command", ["run", "watch"])
def test_a_program_that_ran_without_twofold_before_is_checked(start, tmp_path, command):
    caches = {"XDG_CACHE_HOME": str(tmp_path / "caches")}
    subprocess.run([*SCENARIOS, "serve"], env=os.environ | caches, capture_output=True, check=True)
    assert list(tmp_path.glob("caches/pyopencl/*/*/binary"))
    scenario, options = ("watched", ["--budget", "100%"]) if command == "watch" else ("serve", ["--require-all"])
    assert start("opencl", options, scenario, command=command, **caches).status == 0


@every_route
def test_a_forked_child_waits_for_none_of_its_parents_verdicts(start, route):
    run = start(route, ["--require-all"], "fork")
    assert (run.status, run.said) == (0, [{"child": 0, "is_right": True}])


@pytest.mark.parametrize("leaves", ["no", "yes"])
@pytest.mark.parametrize("kind", ["checked", "unprotected"])
def test_a_forked_child_is_outside_its_parents_blocks_and_regions(start, kind, leaves):
    assert start("unchanged", flip(1), "fork_within", kind, leaves).said == [{"child": MISMATCH}]


@pytest.mark.parametrize(("kind", "entered_by"), [("checked", "with"), ("unprotected", "with"), ("unprotected", "stack")])
def test_an_interrupt_leaves_no_block_or_region_open(start, kind, entered_by):
    run = start("unchanged", flip(1), "interrupted", kind, entered_by)
    assert (run.status, run.said) == (MISMATCH, [])


@every_route
def test_a_request_to_stop_goes_before_a_mismatch_and_cannot_save_wrong_data(start, route):
    run = start(route, unrecovered_flip(1), "stop_in_a_block")
    assert (run.status, run.said) == (MISMATCH, [{"calls": 1}])


@every_route
def test_a_generator_that_is_closed_in_a_block_raises_its_mismatch(start, route):
    run = start(route, unrecovered_flip(1), "closed_generator")
    assert (run.status, run.said) == (MISMATCH, [{"raised": True}])


def test_blocks_serve_as_decorators_and_regions_in_an_exit_stack_too(start):
    (seen,) = start("opencl", [], "decorated").said
    assert (seen["is_right"], seen["launches"]) == (True, [3, 1])
    assert "it launched nothing" in seen["empty"]


def test_a_mismatch_has_only_its_blocks_faults(start):
    permanent = ["--fault", "kernel=advance,launch=all,unit=0", "--on-mismatch", "stop"]
    assert start("rewritten", permanent, "faults_of_blocks").said == [{"own": [3], "all": 3}]


def generator():
    yield


async def coroutine():
    pass


@pytest.mark.parametrize("function", [generator, coroutine, 5])
@pytest.mark.parametrize(
    "use",
    [twofold.protected(), twofold.on_fault, twofold.call_checked, lambda given: twofold.call_checked(int, restore=given)],
)
def test_what_a_call_would_not_run_is_refused(use, function):
    with pytest.raises(TypeError, match="needs a"):
        use(function)


@pytest.mark.filterwarnings("ignore::twofold.NotProtectedWarning")
def test_a_region_serves_once_and_decorates_no_hidden_coroutine():
    region = twofold.protected()
    with region, pytest.raises(RuntimeError, match="used already"), region:
        pass
    with pytest.raises(TypeError, match="gave a coroutine"):
        region(lambda: coroutine())()


def test_an_exit_stack_takes_no_block():
    with pytest.raises(TypeError, match="of its own"):
        contextlib.ExitStack().enter_context(twofold.checked())


def test_attempts_are_whole():
    with pytest.raises(TypeError, match="integer"):
        twofold.call_checked(int, attempts=2.5)


def test_a_restoring_that_was_only_promised_leaves_memory_suspect(start):
    assert start("opencl", unrecovered_flip(1), "restore_later").said == [{"next": "suspect"}]


@rewritten_routes
def test_a_callback_gets_the_status_before_a_fault_ends_the_process(start, route):
    run = start(route, unrecovered_flip(1), "status_in_callback")
    assert (run.status, run.said) == (MISMATCH, [{"faults": 1}])


def test_sharing_takes_arrays_that_together_cover_an_allocation(start):
    (seen,) = start("unchanged", [], "share").said
    assert (seen["shared"], seen["outcome"]) == ([0, 2 << 20], "right")
    assert "on a CUDA device" in seen["refusals"][0] and "gaps" in seen["refusals"][1]


def test_outside_twofold_it_says_once_that_nothing_is_protected():
    seen = json.loads(subprocess.run([*SCENARIOS, "outside"], capture_output=True, check=True).stdout)
    (warning,) = seen["warnings"]
    assert "nothing is protected" in warning and "nothing is protected" in seen["outcome"]
    assert (seen["shared"], Path(seen["file"]).name) == (0, "scenarios.py")
