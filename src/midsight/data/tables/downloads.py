"""Public sets by name, fetched once and checked against their SHA-256."""

from pathlib import Path
from typing import NamedTuple

from midsight.core.errors import InputError
from midsight.core.files import cache_folder

HOST = "https://raw.githubusercontent.com"


class PublicSet(NamedTuple):
    repository: str
    commit: str
    path: str
    sha256: str


PUBLIC = {
    "nq": PublicSet(
        "nelson-liu/lost-in-the-middle",
        "29b8a6d042ce29abccee3db1a73171a107d7e6af",
        "qa_data/nq-open-oracle.jsonl.gz",
        "6a7f72b846f663a133ef952244e5a4e43f06bcf190afe34e8fbe687ce0d1653e",
    ),
    "synthwiki": PublicSet(
        "adamlerer/synthwiki",
        "47e9dcde0199b2ea88982ef37fc51d636b724009",
        "data/madlibs/madlibs1.csv",
        "5335394557eaaf90e69ee8c24232ddbe5e88204ac9d01a98ff2f0d02c3fdde5f",
    ),
    "xquad": PublicSet(
        "google-deepmind/xquad",
        "7d30520c717524000f0d9d2f9c10a069acd9d285",
        "xquad.en.json",
        "e4c57d1c9143aaa1c5d265ba5987a65f4e69528d2a98f29d6e75019b10344f29",
    ),
    "tatqa": PublicSet(
        "NExTplusplus/TAT-QA",
        "870accc41953dcde885aabeb963d94aabdc0fbc3",
        "dataset_raw/tatqa_dataset_dev.json",
        "8da095a819af6db3c14877c6df2d4d29960e41d1a63dd1fa853507bd2a616af5",
    ),
}


def download(name: str) -> Path:
    """The set's file, in `MIDSIGHT_CACHE` or else in the user's cache folder."""
    import pooch

    public = PUBLIC[name]
    url = f"{HOST}/{public.repository}/{public.commit}/{public.path}"
    folder = cache_folder()
    try:
        return Path(pooch.retrieve(url, f"sha256:{public.sha256}", Path(public.path).name, folder))
    except OSError as error:
        raise InputError(
            f"Cannot download {name} to {folder} ({type(error).__name__}). Check the connection, "
            f"or fetch {url} yourself and pass the file."
        ) from None
    except ValueError:
        raise InputError(
            f"What came from {url} does not have the checksum of {name}, and was discarded. "
            "Check for a proxy that changes downloads, and try again."
        ) from None
