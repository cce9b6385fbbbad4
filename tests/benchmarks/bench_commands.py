"""The commands. Targets: build in 5 s and 500 MB (ad01: 60 s, 2 GB); a 13-point sweep in 10 s; help in 0.3 s."""

from common import command, real, table


def main(folder):
    gesture = real("models/keypoint_classifier.hdf5"), "--data", real("data/keypoint.csv"), "--target", 0
    commands = {
        "--help": ["--help"],
        "build gesture": ["build", *gesture, "--board", "icebreaker", "-o", folder / "gesture"],
        "build ad01": ["build", real("models/ad01.h5"), "--data", real("data/ad01_windows.npy"), "-o", folder / "ad01"],
        "compare gesture": ["compare", *gesture, "-o", folder / "sweep"],
        "run gesture, 4,787 rows, golden": [
            "run",
            folder / "gesture",
            real("data/keypoint.csv"),
            "-o",
            folder / "out.csv",
        ],
        "the same, rtl": [
            "run",
            folder / "gesture",
            real("data/keypoint.csv"),
            "--on",
            "rtl",
            "-o",
            folder / "out.csv",
        ],
        "verify gesture": ["verify", folder / "gesture"],
        "solve G1": ["solve", real("problems/G1.txt"), "-o", folder / "G1"],
    }
    table("Commands", ({"command": name} | command(*arguments) for name, arguments in commands.items()))
