"""From raw blink-reflex EMG to a classifier that scores the next patient unasked."""

import time

from cli.demo.show import Demo
from neurocourse.blink.simulate import Settings, simulate

TITLE = "Blink reflex"

_PER_GROUP = 8


def _recording(seed: int, ill: bool) -> bytes:
    settings = Settings(
        seed=seed, trials=6, interval_s=1, lesion="medullary" if ill else "none", lesion_delay_ms=10
    )
    return simulate(settings).edf


def run(demo: Demo) -> None:
    study = demo.client.create_study("blink", "Simulated blink reflexes", "Europe/Rome")
    demo.say(
        f"Scoring the EDF+ recordings of {_PER_GROUP} patients with a brainstem lesion and as many controls."
    )
    uploads = []
    for number in range(2 * _PER_GROUP):
        code, ill = f"B{number + 1:02}", number < _PER_GROUP
        study.enrol(code, group="ms" if ill else "control")
        uploads.append(study.upload(code, "emg", _recording(number, ill), protocol="tbr", wait=False))
    for job in uploads:
        job.wait(progress=job is uploads[-1])
    demo.show(uploads[0])

    demo.say("Learning the groups, with the whole nested search repeated on shuffled data.")
    model = demo.show(
        study.analyze("blink-classifier", features="tbr", positive="ms", negative="control", permutations=200)
    )

    study.activate("blink-score", model)
    study.enrol("NEW")
    study.upload("NEW", "emg", _recording(2 * _PER_GROUP, ill=True), protocol="tbr")
    deadline = time.monotonic() + 60
    while (latest := study.summary("NEW")["results"]["blink-score"])["stale"] and time.monotonic() < deadline:
        time.sleep(0.05)
    score = latest["value"]
    if score is None:
        raise RuntimeError(f"The new patient was not scored. {latest['reason']}")
    demo.say(
        f"A new patient's upload was scored unasked: {score['predicted']}, mainly by {score['main_feature']}."
    )
