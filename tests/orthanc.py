"""A real Orthanc with its DICOMweb plugin, for tests and benchmarks.

Debian's Orthanc listens on every interface, whatever it is told. So it runs in a network of its own, and this file,
run there as a script, relays connections to it from a port on loopback.
"""

import json
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

PROGRAM = Path("/usr/sbin/Orthanc")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
IN_OWN_NETWORK = ["unshare", "--map-root-user", "--net"]
INNER = ("127.0.0.1", 8042)


def why_not():
    """Why Orthanc cannot run here, or None."""
    if sys.platform != "linux" or not (PROGRAM.exists() and PLUGIN.exists()):
        return "Debian's orthanc and orthanc-dicomweb are not installed"
    if subprocess.run([*IN_OWN_NETWORK, "true"], capture_output=True).returncode:
        return "this user may not make a network namespace, which keeps Orthanc on loopback"
    return None


class Orthanc:
    def __init__(self, port):
        self.port = port
        self.root = f"http://127.0.0.1:{port}"
        self.url = f"{self.root}/dicom-web"

    def add(self, folder):
        """Store a series' files, and return its address."""
        for file in sorted(folder.iterdir()):
            stored = requests.post(f"{self.root}/instances", file.read_bytes(), timeout=600).json()
        study = self.get(f"studies/{stored['ParentStudy']}")["MainDicomTags"]["StudyInstanceUID"]
        series = self.get(f"series/{stored['ParentSeries']}")["MainDicomTags"]["SeriesInstanceUID"]
        return f"{self.url}/studies/{study}/series/{series}"

    def answer(self, asked):
        """The status, headers and body for a request that a `Server` has received."""
        headers = {name: asked.headers.get(name) for name in ("Accept", "Content-Type")}
        answer = requests.request(asked.method, self.root + asked.target, headers=headers, data=asked.body, timeout=60)
        return answer.status_code, {"Content-Type": answer.headers.get("Content-Type", "")}, answer.content

    def get(self, path):
        return requests.get(f"{self.root}/{path}", timeout=60).json()


@contextmanager
def running(folder):
    """An empty archive that keeps its files in `folder`."""
    settings = {"HttpPort": INNER[1], "DicomServerEnabled": False, "Plugins": [str(PLUGIN)], "SyncStorageArea": False}
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as door:
        command = [*IN_OWN_NETWORK, sys.executable, "-P", __file__, str(door.fileno())]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, pass_fds=[door.fileno()], **pipes) as relay:
            assert relay.stdout.readline(), f"Orthanc did not start. See {folder / 'orthanc.log'}."
            yield Orthanc(door.getsockname()[1])


def _serve(door):
    """Run Orthanc until standard input is closed, as it also is if the tests are killed."""
    import fcntl

    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    orthanc = subprocess.Popen([PROGRAM, "--logfile=orthanc.log", "orthanc.json"], stdout=subprocess.DEVNULL)
    try:
        while socket.socket().connect_ex(INNER):
            if orthanc.poll() is not None:
                return
            time.sleep(0.05)
        threading.Thread(target=_relay, args=[door], daemon=True).start()
        print("ready", flush=True)
        sys.stdin.read()
    finally:
        orthanc.kill()
        orthanc.wait()


def _relay(door):
    while True:
        ends = door.accept()[0], socket.create_connection(INNER)
        for source, target in ends, ends[::-1]:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=[source, target], daemon=True).start()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(2**20):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
