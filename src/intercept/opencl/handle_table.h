#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace twofold::opencl {

/// What Twofold knows about the driver's objects of one type, for as long as the program holds a
/// reference. The program keeps the driver's own handles.
template <class Object, class Entry>
class HandleTable {
 public:
  void add(Object object, std::shared_ptr<Entry> entry) {
    Row row{std::move(entry), 1};
    const std::scoped_lock lock(mutex_);
    std::swap(rows_[object], row);
  }

  std::shared_ptr<Entry> find(Object object) const {
    const std::scoped_lock lock(mutex_);
    const auto row = rows_.find(object);
    return row != rows_.end() ? row->second.entry : nullptr;
  }

  void retain(Object object) {
    const std::scoped_lock lock(mutex_);
    if (const auto row = rows_.find(object); row != rows_.end()) ++row->second.references;
  }

  /// Gives the entry if that was the last reference. Call it before the driver can reuse the
  /// handle.
  std::shared_ptr<Entry> release(Object object) {
    const std::scoped_lock lock(mutex_);
    const auto row = rows_.find(object);
    if (row == rows_.end() || --row->second.references > 0) return nullptr;
    return std::move(rows_.extract(row).mapped().entry);
  }

  /// Does nothing if the handle names another object by now.
  void remove(Object object, const Entry* expected) {
    const std::scoped_lock lock(mutex_);
    const auto row = rows_.find(object);
    if (row != rows_.end() && row->second.entry.get() == expected) rows_.erase(row);
  }

  std::vector<std::shared_ptr<Entry>> entries() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::shared_ptr<Entry>> all;
    all.reserve(rows_.size());
    for (const auto& [object, row] : rows_) all.push_back(row.entry);
    return all;
  }

 private:
  struct Row {
    std::shared_ptr<Entry> entry;
    size_t references = 0;
  };

  mutable std::mutex mutex_;
  std::unordered_map<Object, Row> rows_;
};

}  // namespace twofold::opencl
