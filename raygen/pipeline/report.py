"""The report of a run, or of an output folder."""

from raygen.storage.location import Location


def report(path: str) -> Location:
    from raygen.report.page import write_report  # its libraries take a while to import

    return write_report(Location.of(path))
