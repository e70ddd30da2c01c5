"""Programs that test_interface.py starts under Twofold. Each prints what it has seen, as JSON."""

import contextlib
import gc
import json
import os
import signal
import sys
import threading
import time
import warnings

import twofold
from devices import COUNT, advanced, open_device

WEIGHTS = list(range(7, 7 + COUNT))


def say(**seen):
    print(json.dumps(seen), flush=True)


class Model:
    """Weights that last, and a pure function of them."""

    def __init__(self):
        self.device = open_device()
        self.weights, self.scratch = self.device.allocate(), self.device.allocate()
        self.calls = self.restores = 0
        self.device.write(self.weights, WEIGHTS)

    def restore(self):
        self.restores += 1
        self.device.write(self.weights, WEIGHTS)

    def infer(self):
        self.calls += 1
        self.device.copy(self.scratch, self.weights)
        self.device.advance(self.scratch)
        return self.device.read(self.scratch)


def outcome_of(function, **options):
    try:
        return "right" if twofold.call_checked(function, **options) == advanced(WEIGHTS) else "WRONG"
    except twofold.Mismatch as mismatch:
        return "suspect" if mismatch.memory_is_suspect else "mismatch"
    except twofold.NotChecked as error:
        return f"not checked: {error}"


def serve(restores="no", attempts="3"):
    model = Model()
    options = {"attempts": int(attempts), "restore": model.restore if restores == "yes" else None}
    outcomes = [outcome_of(model.infer, **options) for _ in range(5)]
    say(outcomes=outcomes, calls=model.calls, restores=model.restores)


def damage_weights():
    """The fault hits data that outlives the block, as a stray store would."""
    model = Model()

    def impure():
        model.device.advance(model.weights)
        return model.device.read(model.weights)

    first = outcome_of(impure, attempts=1)
    later = outcome_of(model.infer)
    say(outcomes=[first, later, outcome_of(model.infer, restore=model.restore)])


def bystander():
    """Another thread reads, outside any block, what a block has got wrong."""
    model = Model()
    say(outcome=outcome_of(model.infer, attempts=1))

    def read():
        model.device.enter()
        say(read=model.device.read(model.scratch))

    thread = threading.Thread(target=read)
    thread.start()
    thread.join()


def own_exception():
    model = Model()
    try:
        with twofold.checked():
            model.infer()
            raise KeyError("own")
    except Exception as error:
        say(raised=type(error).__name__, context=type(error.__context__).__name__)


def after_a_block():
    model = Model()
    say(outcome=outcome_of(model.infer))
    say(result=model.infer())


def callback():
    model = Model()
    twofold.on_fault(lambda fault: 1 / 0)
    twofold.on_fault(sys.exit)
    twofold.on_fault(lambda fault: say(step=fault.step, text=str(fault), recovered=fault.recovered))
    for step in (4811, 4812, 4813):
        twofold.set_step(step)
        assert model.infer() == advanced(WEIGHTS)


def regions():
    model = Model()
    with twofold.unprotected():
        for _ in range(3):
            # Enough to be merely counted, where that is allowed.
            assert all(model.infer() == advanced(WEIGHTS) for _ in range(20))
            with twofold.protected():
                assert model.infer() == advanced(WEIGHTS)
        outcome = outcome_of(model.infer)
    status = twofold.status()
    say(outcome=outcome, verdict=status.verdict, launches=[status.protected_launches, status.unprotected_launches])


def graph_in_regions():
    model = Model()
    launch = model.device.graph_of_advances(model.weights, 2)
    for region in (twofold.protected, twofold.unprotected, twofold.protected):
        with region():
            for _ in range(5):
                launch()
    expected = WEIGHTS
    for _ in range(30):
        expected = advanced(expected)
    assert model.device.read(model.weights) == expected


def empty_block():
    say(outcome=outcome_of(lambda: None))


def partly_protected():
    import pyopencl

    model = Model()
    other = pyopencl.Program(model.device.context, "kernel void other(global uint* data) { data[0] = 1; }").build()

    def both():
        other.other(model.device.queue, (1,), None, model.scratch)
        return model.infer()

    say(outcomes=[outcome_of(both), outcome_of(both, allow_unprotected=True), outcome_of(model.infer)])


def save_record(path):
    model = Model()
    model.device.advance(model.weights)
    with open(path, "w") as file:
        json.dump(twofold.record(), file)


def watched():
    model = Model()
    with warnings.catch_warnings(record=True) as warned, twofold.protected():
        say(warning=str(warned[0].message), outcome=outcome_of(model.infer))
    seen = []
    twofold.on_fault(seen.append)
    twofold.set_step("validation")
    deadline = time.monotonic() + 60
    try:
        while time.monotonic() < deadline and twofold.status().samples < 30:
            assert model.infer() == advanced(WEIGHTS)
            twofold.raise_on_fault()
        twofold.raise_on_fault()
    except twofold.Mismatch as mismatch:
        twofold.raise_on_fault()
        while not seen and time.monotonic() < deadline:
            time.sleep(0.01)
        return say(step=mismatch.faults[0].step, called=seen[0] == mismatch.faults[0])
    say(status=str(twofold.status()))


def fork():
    model = Model()
    twofold.on_fault(print)
    model.device.advance(model.weights)
    if (child := os.fork()) == 0:
        signal.alarm(30)
        sys.exit(len(twofold.status().faults))
    say(child=os.waitpid(child, 0)[1], is_right=model.device.read(model.weights) == advanced(WEIGHTS))


def fork_within(kind, leaves):
    """The child uses the device either while the parent's block is open, or after it has come to its end."""

    def work():
        say(result=Model().infer() == advanced(WEIGHTS))
        os._exit(0)

    with contextlib.suppress(twofold.NotChecked), getattr(twofold, kind)():
        child = os.fork()
        if child == 0 and leaves == "no":
            work()
    if child == 0:
        work()
    say(child=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def interrupted(kind, entered_by):
    model = Model()

    def enter_and_leave():
        if entered_by == "stack":
            with contextlib.ExitStack() as stack:
                stack.enter_context(getattr(twofold, kind)())
        else:
            with getattr(twofold, kind)():
                pass

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for number in range(2000):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + 1e-7 * number)
            # The limit is for a signal that is lost, as in a finaliser.
            for _ in range(10000):
                with contextlib.suppress(twofold.NotChecked):
                    enter_and_leave()
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            pass
    if entered_by == "stack":
        # It keeps what it has dropped in a cycle of references.
        gc.collect()
    say(result=model.infer() == advanced(WEIGHTS))


def stop_in_a_block():
    model = Model()

    def infer_and_stop():
        model.infer()
        sys.exit()

    try:
        twofold.call_checked(infer_and_stop, restore=model.restore)
    except SystemExit:
        say(calls=model.calls)
    say(saved=model.device.read(model.scratch))


def closed_generator():
    model = Model()

    def results():
        with twofold.checked():
            yield model.infer()

    generator = results()
    next(generator)
    try:
        generator.close()
    except twofold.Mismatch:
        say(raised=True)
    say(saved=model.device.read(model.scratch))


def decorated():
    model = Model()

    @twofold.checked()
    def infer(depth):
        return infer(depth - 1) if depth else model.infer()

    with contextlib.ExitStack() as stack:
        stack.enter_context(twofold.unprotected())
        model.infer()
        is_right = infer(2) == twofold.protected()(model.infer)() == advanced(WEIGHTS)
        empty = outcome_of(lambda: None)
    model.infer()
    status = twofold.status()
    say(is_right=is_right, launches=[status.protected_launches, status.unprotected_launches], empty=empty)


def restore_later():
    model = Model()

    async def restore():
        model.restore()

    try:
        twofold.call_checked(model.infer, restore=lambda: restore())
    except TypeError:
        say(next=outcome_of(model.infer))


def faults_of_blocks():
    model = Model()
    try:
        twofold.call_checked(model.infer, restore=model.restore)
    except twofold.Mismatch as mismatch:
        say(own=[fault.launch for fault in mismatch.faults], all=len(twofold.status().faults))


def status_in_callback():
    twofold.on_fault(lambda fault: say(faults=len(twofold.status().faults)))
    Model().infer()


def share():
    class Array:
        def __init__(self, address, shape, strides=None):
            self.__cuda_array_interface__ = {"data": (address, False), "shape": shape, "strides": strides, "typestr": "<u4"}

    model = Model()
    size = 2 << 20
    weights = model.device.allocate(size)
    model.device.write(weights, WEIGHTS)
    model.weights = weights
    refusals = []
    for wrong in ([[1.0]], [Array(weights.value, (512, 256), (2048, 4))]):
        try:
            twofold.share(wrong)
        except (TypeError, ValueError) as error:
            refusals.append(str(error))
    half = twofold.share({"first": Array(weights.value, (512, 512))})
    whole = twofold.share([Array(weights.value + size // 2, (512, 512), (4, 2048))])
    say(refusals=refusals, shared=[half, whole], outcome=outcome_of(model.infer))


def outside():
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        twofold.set_step(1)
        twofold.on_fault(print)
        twofold.raise_on_fault()
        with twofold.unprotected(), twofold.protected():
            shared = twofold.share([object()])
    say(warnings=[str(each.message) for each in warned], file=warned[0].filename, shared=shared, outcome=outcome_of(sys.exit))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
