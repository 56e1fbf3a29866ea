"""The DECT authors' format: `epoch_seconds<TAB>site:site:...`, one finished session a line."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from clickstream.reading.cells import Cells, part_numbers
from clickstream.reading.formats.lines import line_blocks
from clickstream.reading.source import Source


def read_text(chunks: Iterator[bytes], source: Source) -> Iterator[Cells]:
    for block in line_blocks(chunks, source):
        lines, times, lengths, steps, faults = [], [], [], [], list(block.faults)
        for line, text in block.texts():
            time, _, path = text.strip(" \t").partition("\t")
            names = path.split(":")
            if all(names) and "\t" not in path:
                lines.append(line)
                times.append(time)
                lengths.append(len(names))
                steps += names
            else:
                faults.append((line, "not a time, a tab and steps"))
        counts = np.array(lengths, np.int64)
        rows = np.repeat(np.arange(len(lines)), counts)
        columns = {"time": pa.array(times, pa.string()).take(rows), "item": pa.array(steps, pa.string())}
        yield Cells(np.array(lines, np.int64)[rows], columns, faults, part_numbers(counts))
