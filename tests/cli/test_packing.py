import io
import os
import subprocess
import zipfile

from fairturn.client.packing import pack
from support.servers import require


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())


def packed(folder):
    return zipfile.ZipFile(io.BytesIO(pack(folder)))


def test_it_leaves_out_what_git_does(tmp_path):
    git = require("git")
    subprocess.run([git, "init", "-q", tmp_path], check=True)
    rules = {
        ".gitignore": "\ufeff*.ckpt\r\n/job/top.txt\r\n",
        "job/.gitignore": "data/\n!data/keep.txt\n*.log\n!keep.log\n/here.txt\nout/*\n!out/.keep\n",
        "job/sub/.gitignore": "!*.ckpt\n",
    }
    names = "a.py a.ckpt top.txt data/keep.txt a.log keep.log here.txt sub/here.txt sub/b.ckpt sub/data out/x out/.keep"
    write(tmp_path, rules | {f"job/{name}": "" for name in names.split()})
    listing = [git, "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    kept = subprocess.check_output(listing, cwd=tmp_path / "job", text=True).split()
    assert sorted(packed(tmp_path / "job").namelist()) == sorted(kept)
    assert "a.ckpt" not in kept


def test_a_folder_that_is_itself_ignored_is_sent_when_named(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "build/\n", "build/a.py": ""})
    assert packed(tmp_path / "build").namelist() == ["a.py"]


def test_environments_loops_and_pipes_stay_behind_and_scripts_stay_executable(tmp_path):
    write(tmp_path, {"run.sh": "", ".git/HEAD": "", "env/pyvenv.cfg": "", "__pycache__/a.pyc": ""})
    (tmp_path / "run.sh").chmod(0o700)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "nothing")
    os.mkfifo(tmp_path / "pipe")
    assert [(member.filename, member.external_attr >> 16 & 0o777) for member in packed(tmp_path).infolist()] == [
        ("run.sh", 0o755)
    ]


def test_touching_a_file_does_not_change_the_archive(tmp_path):
    write(tmp_path, {"a.py": "1"})
    before = pack(tmp_path)
    os.utime(tmp_path / "a.py", (0, 0))
    assert pack(tmp_path) == before
