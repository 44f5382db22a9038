# Set-up. It does nothing outside Colab. There, a GPU chosen under Runtime is used by itself.
import os
import subprocess
import sys

REPOSITORY = ""  # @param {type:"string"}
KEEP_ON_DRIVE = False  # @param {type:"boolean"}

if "google.colab" in sys.modules:
    if not os.path.isdir("apn"):
        if not REPOSITORY:
            raise ValueError("Set REPOSITORY, above, to the git address of this project.")
        subprocess.run(["git", "clone", "--depth=1", REPOSITORY, "apn"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "-e", "./apn[notebooks]"], check=True)
    sys.path.insert(0, os.path.abspath("apn"))
    if KEEP_ON_DRIVE:
        from google.colab import drive

        drive.mount(os.path.abspath("drive"))
        os.environ["APN_OUTPUT"] = os.path.abspath("drive/MyDrive/apn")
