"""Small recordings in each format, written without the readers' help."""

import io
import struct
import zlib
from datetime import date

import edfio
import numpy as np

NAME, BORN = "Quillfeather", "1951"


def edf_bytes(signals, rate=1000, notes=(), bdf=False):
    signal, whole = (edfio.BdfSignal, edfio.Bdf) if bdf else (edfio.EdfSignal, edfio.Edf)
    file = io.BytesIO()
    whole(
        [signal(values, rate, label=label, physical_dimension="mV") for label, values in signals.items()],
        annotations=[edfio.EdfAnnotation(at, None, text) for at, text in notes],
        patient=edfio.Patient(name=f"Ada_{NAME}", birthdate=date(int(BORN), 8, 2)),
        recording=edfio.Recording(startdate=date(2024, 5, 6)),
    ).write(file)
    return file.getvalue()


def without_records(edf, dropped):
    """EDF+D: the same file with some of its one-second records cut out."""
    header_size, count = int(edf[184:192]), int(edf[236:244])
    size = (len(edf) - header_size) // count
    kept = [edf[header_size + size * i :][:size] for i in range(count) if i not in dropped]
    header = edf[:192] + b"EDF+D" + edf[197:236] + f"{len(kept):<8}".encode() + edf[244:header_size]
    return header + b"".join(kept)


def acq_bytes(channels, markers=(), compressed=False):
    """AcqKnowledge 3.8.1 at 1 kHz. `channels` holds (name, int16 counts, divider); a count is 0.5 mV."""
    graph = bytearray(1944)
    struct.pack_into("<hiihhhd", graph, 0, 0, 41, len(graph), len(channels), 0, 0, 1.0)
    struct.pack_into("<i", graph, 1936, compressed)
    parts = [graph]
    for number, (name, counts, divider) in enumerate(channels):
        header = bytearray(254)
        struct.pack_into("<ih40s", header, 0, len(header), number, name.encode("latin-1"))
        struct.pack_into("<20sidd", header, 68, b"mV", len(counts), 0.5, 1.0)
        struct.pack_into("<h", header, 250, divider)
        parts.append(header)
    parts += [struct.pack("<hh", 4, 0), struct.pack("<hh", 2, 2) * len(channels)]
    if not compressed:
        turns = [
            (place * divider, number, count)
            for number, (_, counts, divider) in enumerate(channels)
            for place, count in enumerate(counts)
        ]
        parts.append(np.array([count for *_, count in sorted(turns)], "<i2").tobytes())
    parts.append(struct.pack("<ii", 0, len(markers)))
    parts += [struct.pack("<ihhhh", at, 0, 0, 0, len(text)) + text.encode() + b"\0" for at, text in markers]
    parts.append(b'D3"\x11' + struct.pack("<hi", 0, 80) + NAME.encode().ljust(80))
    if compressed:
        parts.append(bytes(38))
        for _, counts, _ in channels:
            packed = zlib.compress(np.array(counts, "<i2").tobytes())
            parts.append(bytes(44) + struct.pack("<iiii", 0, 0, 2 * len(counts), len(packed)) + packed)
    return b"".join(parts)


def acqknowledge_text(columns, separator="\t", timed=True):
    count = len(next(iter(columns.values())))
    lines = [f"C:\\patients\\{NAME} {BORN}.acq", "0.5 msec/sample", f"{len(columns)} channels"]
    lines += [line for name in columns for line in (name, "Volts")]
    rows = [["min", *(f"CH{i + 1}" for i in range(len(columns)))], ["", *[count] * len(columns)]]
    rows += [[f"{i / 120_000:g}", *values] for i, values in enumerate(zip(*columns.values(), strict=True))]
    lines += [separator.join(map(str, row[not timed :])) + separator for row in rows]
    return ("\r\n".join(lines) + "\r\n").encode()
