//! The hierarchy of resources.

use std::ops::Range;

/// Nodes are numbered from the root, each before its children. A node's leaves are adjacent rows.
#[derive(Clone, Debug)]
pub struct Tree {
    pub(crate) nodes: Vec<Node>,
    /// By row, its resource.
    pub(crate) resources: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    path: String,
    pub(crate) children: Vec<usize>,
    pub(crate) rows: Range<usize>,
}

impl Tree {
    /// Takes each resource's path: at least one, and no two alike. Siblings are sorted by name,
    /// with numbers by their value. A resource that also has children becomes their sibling `self`.
    pub(crate) fn new(paths: &[Vec<String>]) -> Self {
        let mut resources: Vec<usize> = (0..paths.len()).collect();
        resources.sort_by_cached_key(|&at| -> Vec<_> {
            paths[at].iter().map(|name| (natural(name), name)).collect()
        });
        let mut tree = Self { nodes: Vec::new(), resources };
        let root = &paths[0][0];
        match paths.iter().all(|path| path[0] == *root) {
            true => tree.grow(paths, root.clone(), 0..paths.len(), 1),
            false => tree.grow(paths, "root".to_owned(), 0..paths.len(), 0),
        };
        tree
    }

    /// Adds the node whose `rows` share `depth` names, and everything below it.
    fn grow(
        &mut self,
        paths: &[Vec<String>],
        path: String,
        rows: Range<usize>,
        depth: usize,
    ) -> usize {
        let id = self.nodes.len();
        let mut start = rows.start;
        self.nodes.push(Node { path, children: Vec::new(), rows: rows.clone() });
        while start < rows.end {
            let name = paths[self.resources[start]].get(depth);
            if name.is_none() && rows.len() == 1 {
                break;
            }
            let alike = |&&at: &&usize| paths[at].get(depth) == name;
            let length = self.resources[start..rows.end].iter().take_while(alike).count();
            let end = start + if name.is_some() { length } else { 1 };
            let path = format!("{}/{}", self.nodes[id].path, name.map_or("self", String::as_str));
            let child = self.grow(paths, path, start..end, depth + 1);
            self.nodes[id].children.push(child);
            start = end;
        }
        id
    }

    /// The names from the root to a node, joined by `/`.
    pub fn path(&self, node: usize) -> &str {
        &self.nodes[node].path
    }

    /// The rows of a node's leaves.
    pub fn rows(&self, node: usize) -> Range<usize> {
        self.nodes[node].rows.clone()
    }

    /// A node's children. The root is node 0.
    pub fn children(&self, node: usize) -> &[usize] {
        &self.nodes[node].children
    }

    /// The paths of the leaves, by row.
    pub fn leaves(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter(|node| node.children.is_empty()).map(|node| node.path.as_str())
    }

    /// The deepest nodes to label, if a label takes the room of so many `rows`.
    pub fn labelled(&self, rows: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        let mut pending = vec![0];
        let mut free = 0;
        while let Some(node) = pending.pop() {
            let covered = self.rows(node);
            let parts = self.parts(node);
            if !parts.is_empty() && covered.len() >= rows * parts.len().min(8) {
                pending.extend(parts.iter().rev());
            } else if covered.start + covered.end >= free {
                // Twice the middle, to stay with whole numbers.
                free = covered.start + covered.end + 2 * rows;
                chosen.push(node);
            }
        }
        chosen
    }

    pub(crate) fn resources_of(&self, node: usize) -> &[usize] {
        &self.resources[self.rows(node)]
    }

    /// The nodes that a spatial cut gives: the children, past any only child. A leaf has none.
    pub(crate) fn parts(&self, mut node: usize) -> &[usize] {
        while let [only] = self.nodes[node].children[..] {
            node = only;
        }
        &self.nodes[node].children
    }
}

/// Sorts `CPU2` before `CPU10`.
fn natural(name: &str) -> Vec<(usize, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run)).collect()
}
