"""One person's simulated scans to their ratio, and the place where two groups' ratios differ."""

from cli.demo.show import Demo

TITLE = "MRI: the T2/T1 ratio, and where two groups differ"
_PER_GROUP = 8


def run(demo: Demo) -> None:
    if demo.lacks("mri", "nilearn"):
        return
    import pandas as pd

    from neurocourse.mri.group_map import analyse
    from neurocourse.mri.schema import GroupMapParams
    from neurocourse.mri.simulate import EFFECT_AT, ratio_in_mni, simulate

    study = demo.client.create_study("mri", "Simulated heads", "UTC")
    study.enrol("S1")
    demo.say("A simulated T1 and T2, with the head turned and the coils uneven.")
    upload = study.upload("S1", "mri", simulate(1, voxel_mm=4).zipped(), date="2025-03-03", wait=False)

    # An upload takes a second, so the cohort's ratios are simulated in MNI space and mapped by the library.
    codes = [str(number) for number in range(2 * _PER_GROUP)]
    people = pd.DataFrame({"participant": codes, "job": codes, "date": pd.Timestamp(2025, 3, 3)})
    mapped = analyse(
        people.assign(compared=["control", "tired"] * _PER_GROUP),
        lambda code, _: ratio_in_mni(int(code), effect=0.15 * (int(code) % 2)),
        GroupMapParams(covariates=[], voxel_mm=4, permutations=500),
    )
    demo.show(upload.wait())
    place = ", ".join(f"{each:.0f}" for each in EFFECT_AT)
    demo.say(
        f"{_PER_GROUP} simulated patients have a ratio 15% higher around MNI ({place}); controls do not."
    )
    demo.say(f"  {mapped.result.finding}")
