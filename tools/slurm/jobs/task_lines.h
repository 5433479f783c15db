// A line for each task of a row. Cells that the tasks share are made once, so a large array costs little more to list
// than its bytes do to write.
#pragma once

#include <string>
#include <vector>

#include "tools/slurm/jobs/job_row.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {

// `row` is what the fields read, and sees `job`, which is changed to each of its tasks in turn.
template <class Row>
void print_task_lines(const Layout& layout, const std::vector<Field<Row>>& fields, const Row& row, JobRow& job) {
  constexpr size_t kChunkBytes = size_t{1} << 16;
  const std::vector<ProcRange> ranges = job.procs;
  job.bracketed = false;
  std::vector<std::string> shared = {layout.prefix};
  std::vector<const Column*> varying;
  for (const Column& column : layout.columns) {
    if (fields[column.field].per_task) {
      varying.push_back(&column);
      shared.emplace_back();
    } else {
      layout.append_cell(shared.back(), column, fields[column.field].text(row));
    }
  }
  shared.back() += '\n';
  job.procs = {{0, 1, 1}};
  std::string lines;
  for (const ProcRange& range : ranges) {
    for (int64_t i = 0; i < range.count; ++i) {
      job.procs[0].first = range.first + i * range.step;
      for (size_t cell = 0; cell < varying.size(); ++cell) {
        lines += shared[cell];
        layout.append_cell(lines, *varying[cell], fields[varying[cell]->field].text(row));
      }
      lines += shared.back();
      if (lines.size() < kChunkBytes) continue;
      write_out(lines);
      lines.clear();
    }
  }
  write_out(lines);
}

}  // namespace allot::tools::slurm
