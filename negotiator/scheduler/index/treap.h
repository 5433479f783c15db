// An intrusive ordered tree in which each node sums up its subtree, so that a search skips what cannot hold an answer.
#pragma once

#include <cstdint>

namespace allot::negotiator::scheduling {

template <class Node>
struct TreapNode {
  Node* left = nullptr;
  Node* right = nullptr;
  uint32_t weight = 0;
};

// A Node derives from TreapNode, and has `bool before(const Node&)`, a strict total order that must not change while
// it is in the tree, and `bool sum_up()`, which remakes its summary from its own values and its children's, and tells
// whether that changed it.
template <class Node>
class Treap {
 public:
  Node* root() const { return root_; }
  bool empty() const { return root_ == nullptr; }

  Node* first() const {
    Node* node = root_;
    while (node != nullptr && node->left != nullptr) node = node->left;
    return node;
  }

  void insert(Node& node) {
    seed_ = seed_ * 6364136223846793005ULL + 1442695040888963407ULL;
    node.weight = static_cast<uint32_t>(seed_ >> 32);
    add(root_, node);
  }

  void erase(Node& node) { take_out(root_, node); }

  // Calls `act` on nodes in order until it returns false, leaving out each subtree whose root `promising` rejects.
  template <class Promising, class Act>
  void visit(const Promising& promising, const Act& act) const {
    walk(root_, promising, act);
  }

 private:
  template <class Promising, class Act>
  static bool walk(Node* node, const Promising& promising, const Act& act) {
    for (; node != nullptr && promising(*node); node = node->right) {
      if (!walk(node->left, promising, act) || !act(*node)) return false;
    }
    return true;
  }

  static void split(Node* tree, const Node& at, Node*& low, Node*& high) {
    if (tree == nullptr) {
      low = high = nullptr;
      return;
    }
    if (tree->before(at)) {
      low = tree;
      split(tree->right, at, tree->right, high);
    } else {
      high = tree;
      split(tree->left, at, low, tree->left);
    }
    tree->sum_up();
  }

  static Node* joined(Node* low, Node* high) {
    if (low == nullptr || high == nullptr) return low == nullptr ? high : low;
    Node* top = low->weight > high->weight ? low : high;
    if (top == low) {
      low->right = joined(low->right, high);
    } else {
      high->left = joined(low, high->left);
    }
    top->sum_up();
    return top;
  }

  // These two tell whether the summary above `tree` must be made again. Mostly it need not, which spares a look at
  // every node beside the path.
  static bool add(Node*& tree, Node& node) {
    if (tree != nullptr && node.weight <= tree->weight)
      return add(node.before(*tree) ? tree->left : tree->right, node) && tree->sum_up();
    split(tree, node, node.left, node.right);
    tree = &node;
    node.sum_up();
    return true;
  }

  static bool take_out(Node*& tree, const Node& node) {
    if (tree != &node) return take_out(node.before(*tree) ? tree->left : tree->right, node) && tree->sum_up();
    tree = joined(node.left, node.right);
    return true;
  }

  Node* root_ = nullptr;
  uint64_t seed_ = 1;
};

}  // namespace allot::negotiator::scheduling
