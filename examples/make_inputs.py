"""Generate the inputs of the example campaigns: a text, some music and a video clip.

    python make_inputs.py [--scale 1] [FOLDER]

Needs only the standard library. The files are the same at every run.
"""

import argparse
import itertools
import math
import random
import struct
import wave
from pathlib import Path

TEXT_BYTES = 2_000_000
MUSIC_SECONDS, RATE = 10, 44_100
FRAMES, WIDTH, HEIGHT = 48, 320, 192


def write_text(path: Path, scale: float) -> None:
    """Marked-up articles, whose words and phrases recur with Zipf's frequencies."""
    draw = random.Random(1)
    syllables = [
        start + vowel for start in ["", "th", "st", *"bdfghklmnprstvw"] for vowel in "aeiou"
    ]
    words = ["".join(draw.choices(syllables, k=draw.randint(1, 4))) for _ in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    phrases = [" ".join(draw.choices(words, cum_weights=zipf, k=draw.randint(1, 4))) for _ in words]

    def sentence() -> str:
        parts = draw.choices(phrases, cum_weights=zipf, k=draw.randint(2, 8))
        return " ".join(parts).capitalize() + "."

    text = ""
    while len(text) < TEXT_BYTES * scale:
        body = "\n".join(sentence() for _ in range(draw.randint(3, 40)))
        text += (
            f'<page id="{draw.randrange(10**6)}" title="{draw.choice(words)}">\n{body}\n</page>\n'
        )
    path.write_bytes(text.encode())


def write_music(path: Path, scale: float) -> None:
    """Plucked chords over faint noise, in 16-bit stereo."""
    draw = random.Random(2)
    frames = bytearray()
    for _beat in range(math.ceil(4 * MUSIC_SECONDS * scale)):
        steps = [2 * math.pi * 110 * 2 ** (draw.randrange(48) / 12) / RATE for _ in range(4)]
        for at in range(RATE // 4):
            loudness = 5000 * math.exp(-8 * at / RATE)
            bass, middle, left, right = (loudness * math.sin(step * at) for step in steps)
            sides = (round(bass + middle + side + draw.uniform(-8, 8)) for side in (left, right))
            frames += struct.pack("=2h", *sides)
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, RATE, 0, "NONE", ""))
        file.writeframes(frames)


def write_clip(path: Path, scale: float) -> None:
    """A camera pans over textures while a block moves across them, with a cut now and then."""
    draw = random.Random(3)

    def texture() -> list[bytes]:
        across, down = draw.uniform(5, 30), draw.uniform(5, 30)
        return [
            bytes(
                round(
                    120 + 70 * math.sin(x / across + 2 * math.sin(y / down)) + draw.uniform(0, 30)
                )
                for x in range(2 * WIDTH)
            )
            for y in range(2 * HEIGHT)
        ]

    block, scenes = texture(), [texture() for _ in range(3)]
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F24:1 Ip A1:1 C420jpeg\n".encode())
        for frame in range(math.ceil(FRAMES * scale)):
            cut, time = divmod(frame, 20)
            scene = scenes[cut % len(scenes)][time : time + HEIGHT]
            rows = [bytearray(row[3 * time : 3 * time + WIDTH]) for row in scene]
            for y in range(64):
                rows[20 + 4 * time + y][11 * time : 11 * time + 64] = block[y][:64]
            colour = b"".join(row[::2] for row in rows[::2])
            file.write(b"FRAME\n" + b"".join(rows) + colour + colour[::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate the inputs of the example campaigns.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent / "inputs")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the length of each")
    arguments = parser.parse_args()
    if not 0 < arguments.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_text(arguments.folder / "corpus.txt", arguments.scale)
    write_music(arguments.folder / "music.wav", arguments.scale)
    write_clip(arguments.folder / "clip.y4m", arguments.scale)


if __name__ == "__main__":
    main()
