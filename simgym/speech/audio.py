"""Audio files in. Every recording comes in through here."""

import io
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from simgym.core.errors import SimgymError
from simgym.runtime.optional import library

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"})

# A program that writes to a pipe cannot know the length, and puts a number near 2³¹ or 2³² in the header.
_UNKNOWN_SIZES = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 0x100000000))
_SHORT_CHUNK = re.compile(r"^\s*(?:SSND|Riff size|riff) : (\d+) \(should be (\d+)\)", re.MULTILINE)


@dataclass(frozen=True, slots=True, eq=False)
class Audio:
    samples: NDArray[np.float32]
    """One channel, from -1 to 1."""
    rate: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate


def read_audio(path: str | Path, rate: int | None = None) -> Audio:
    """A WAV, FLAC, MP3, Ogg or AIFF file as one channel, at `rate` or else at its own."""
    soundfile = library("soundfile", "Reading audio", "speech")
    path = Path(path)
    try:
        with path.open("rb") as file:
            _check_size(file, path)
            padded, padding = _with_slow_start(file) or (b"", 0)
        sound = soundfile.SoundFile(io.BytesIO(padded) if padded else path)
    except OSError as error:
        raise SimgymError(f"Cannot read {path}: {error.strerror}.") from error
    except (soundfile.SoundFileError, TypeError):
        raise SimgymError(
            f"{path} is not audio in a format that simgym reads (WAV, FLAC, MP3, Ogg, AIFF), or its header is damaged."
        ) from None
    with sound:
        try:
            channels = sound.read(dtype="float32", always_2d=True)[padding:]
        except (soundfile.SoundFileError, ValueError, MemoryError) as error:
            cause = str(error).rstrip(".")
            raise SimgymError(f"{path} is truncated or damaged: it cannot be decoded to its end ({cause}).") from None
        _check_length(sound, len(channels), path, exact=not padded and sound.subtype != "MPEG_LAYER_II")
        audio = Audio(_mix(channels), sound.samplerate)
    if not np.isfinite(audio.samples).all():
        raise SimgymError(f"{path} is damaged: some of its samples are not numbers.")
    return audio if rate is None else resample(audio, rate)


def resample(audio: Audio, rate: int) -> Audio:
    if audio.rate == rate:
        return audio
    soxr = library("soxr", "Changing the sample rate", "speech")
    return Audio(soxr.resample(np.ascontiguousarray(audio.samples, dtype=np.float32), audio.rate, rate), rate)


def _check_size(file: BinaryIO, path: Path) -> None:
    """libsndfile reads a WAV that was cut short without complaint."""
    size = os.fstat(file.fileno()).st_size
    if not size:
        raise SimgymError(f"{path} is empty: it has 0 bytes.")
    head = file.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        return
    while len(header := file.read(8)) == 8:
        name, promised = struct.unpack("<4sI", header)
        if name == b"data":
            held = size - file.tell()
            if promised > held and not any(promised in sizes for sizes in _UNKNOWN_SIZES):
                raise SimgymError(f"{path} is truncated: its header promises {promised} bytes, but it holds {held}.")
            return
        file.seek(promised + promised % 2, os.SEEK_CUR)


def _with_slow_start(file: BinaryIO) -> tuple[bytes, int] | None:
    """An MP3 that has no length header, after a silent frame of the lowest bit rate; and that frame's samples.

    libsndfile guesses the length of such a file from its first frame, and drops whatever comes after its guess.
    """
    file.seek(0)
    head = file.read(10)
    file.seek(10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])) if head[:3] == b"ID3" else 0)
    head = file.read(80)
    is_layer_3 = len(head) == 80 and head[0] == 0xFF and head[1] & 0xE6 == 0xE2
    version, rate_index = (head[1] >> 3 & 3, head[2] >> 2 & 3) if is_layer_3 else (1, 3)
    if version == 1 or rate_index == 3 or re.search(b"Xing|Info", head):
        return None
    rate = (44100, 48000, 32000)[rate_index] // {3: 1, 2: 2, 0: 4}[version]
    samples, bits_a_second = (1152, 32000) if version == 3 else (576, 8000)
    frame = bytes((0xFF, head[1] | 1, 0x10 | rate_index << 2, head[3])).ljust(
        samples * bits_a_second // 8 // rate, b"\0"
    )
    return frame + head + file.read(), samples


def _check_length(sound: Any, frames: int, path: Path, *, exact: bool) -> None:
    if exact and frames < sound.frames:
        promised_s, held_s = sound.frames / sound.samplerate, frames / sound.samplerate
        raise SimgymError(f"{path} is truncated: its header promises {promised_s:.2f} s, but it holds {held_s:.2f} s.")
    log = sound.extra_info
    if "lacks an end-of-stream" in log or any(int(said) > int(held) + 8 for said, held in _SHORT_CHUNK.findall(log)):
        raise SimgymError(f"{path} is truncated: it breaks off after {frames / sound.samplerate:.2f} s.")
    if not frames:
        raise SimgymError(f"{path} is empty: it has a header, but no sound.")


def _mix(channels: NDArray[np.float32]) -> NDArray[np.float32]:
    if channels.shape[1] == 1:
        return channels[:, 0]
    mixed = channels.mean(axis=1)
    energies = np.einsum("ij,ij->j", channels, channels)
    # With one channel wired the other way round, the mean is silence.
    cancelled = np.dot(mixed, mixed) * 10 * channels.shape[1] ** 2 < energies.max()
    return np.ascontiguousarray(channels[:, energies.argmax()]) if cancelled else mixed
