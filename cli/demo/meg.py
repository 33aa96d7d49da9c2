"""From simulated MEG averages to the region, window and condition in which two groups differ."""

from cli.demo.show import Demo

TITLE = "MEG: where two groups differ"
_PER_GROUP = 6


def run(demo: Demo) -> None:
    if demo.lacks("meg", "mne"):
        return
    from neurocourse.meg.simulate import as_file, averages

    study, uploads = demo.client.create_study("meg", "Simulated responses to faces", "Europe/London"), []
    demo.say(
        f"{_PER_GROUP} simulated patients have a late left occipital response to neutral faces; controls do not."
    )
    for number in range(2 * _PER_GROUP):
        code, ill = f"M{number + 1:02}", number < _PER_GROUP
        study.enrol(code, group="bipolar" if ill else "control")
        neutral = averages(number, marker_ft=400 * ill)[0].pick("mag")
        uploads.append(study.upload(code, "meg", as_file([neutral]), wait=False))
    for job in uploads:
        job.wait()
    demo.show(
        study.analyze("meg-classifier", regions=["left-occipital", "right-occipital"], permutations=500)
    )
