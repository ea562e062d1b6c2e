//! The levels of the tree above its leaves, which lead to a leaf by rank or by order.
//!
//! Each link holds the exact count and first score of what is under it. It holds no member, but
//! names the leaf that starts with it. Every node knows its parent, so a rank is found by climbing,
//! with no comparisons. Branches split when full and go when empty; they are too few to be worth
//! merging.
//!
//! Leaves, like branches, are numbered without gaps: when one goes, the last takes its number.

use smallvec::SmallVec;

use crate::engine::values::allocation_size;

/// The number of a leaf or of a branch.
pub type Id = u32;

/// A branch is split on reaching this many.
const MAX_LINKS: usize = 32;

#[derive(Clone, Copy)]
pub struct Link {
    pub node: Id,
    pub count: usize,
    pub first_score: f64,
    pub first_leaf: Id,
}

#[derive(Clone)]
struct Branch {
    /// Never empty.
    links: Vec<Link>,
    /// The sum of the links' counts.
    count: usize,
    parent: Option<Id>,
    links_to_leaves: bool,
}

impl Branch {
    fn position(&self, node: Id) -> usize {
        self.links.iter().position(|link| link.node == node).expect("a parent links to its child")
    }

    fn link(&self, id: Id) -> Link {
        Link { node: id, count: self.count, ..self.links[0] }
    }
}

#[derive(Clone)]
pub struct Branches {
    all: Vec<Branch>,
    root: Id,
    leaf_parents: Vec<Id>,
}

impl Branches {
    /// Over a single leaf.
    pub fn new(leaf: Link) -> Self {
        let root =
            Branch { links: vec![leaf], count: leaf.count, parent: None, links_to_leaves: true };
        Self { all: vec![root], root: 0, leaf_parents: vec![0] }
    }

    pub fn count(&self) -> usize {
        self.get(self.root).count
    }

    /// Only the first branch can have room for fewer links than the most.
    pub fn footprint(&self) -> usize {
        allocation_size(self.all[0].links.capacity() * size_of::<Link>())
            + (self.all.len() - 1) * allocation_size(MAX_LINKS * size_of::<Link>())
            + allocation_size(self.all.capacity() * size_of::<Branch>())
            + allocation_size(self.leaf_parents.capacity() * size_of::<Id>())
    }

    /// The last leaf whose first element is below some place, or else the first leaf.
    #[inline]
    pub fn search(&self, starts_below: impl Fn(&Link) -> bool) -> Id {
        self.descend(|links| links[links[1..].partition_point(&starts_below)].node)
    }

    /// The leaf that holds a rank, and where in it. Beyond the last rank is the last leaf's end.
    pub fn locate(&self, mut rank: usize) -> (Id, usize) {
        let leaf = self.descend(|mut links| {
            while links.len() > 1 && rank >= links[0].count {
                rank -= links[0].count;
                links = &links[1..];
            }
            links[0].node
        });
        (leaf, rank)
    }

    /// The rank of a leaf's first element.
    pub fn rank(&self, leaf: Id) -> usize {
        let (mut rank, mut child) = (0, leaf);
        let mut parent = Some(self.leaf_parents[leaf as usize]);
        while let Some(id) = parent {
            let before = self.get(id).links.iter().take_while(|link| link.node != child);
            rank += before.map(|link| link.count).sum::<usize>();
            (child, parent) = (id, self.get(id).parent);
        }
        rank
    }

    /// Takes note of a change to a leaf.
    pub fn update(&mut self, leaf: Link) {
        self.climb(leaf, Some(self.leaf_parents[leaf.node as usize]));
    }

    /// Adds a leaf, which has the next number, after another.
    pub fn insert(&mut self, mut after: Id, mut link: Link) {
        let mut id = self.leaf_parents[after as usize];
        self.leaf_parents.push(id);
        loop {
            let branch = self.get_mut(id);
            branch.links.insert(branch.position(after) + 1, link);
            branch.count += link.count;
            if branch.links.len() < MAX_LINKS {
                return self.update_above(id);
            }
            if branch.parent.is_none() {
                self.root = self.add(&[self.get(id).link(id)], None, false);
            }
            (after, link) = (id, self.split(id));
            id = self.get(id).parent.expect("a root that splits is given a parent");
        }
    }

    /// Removes a leaf that is not the only one.
    pub fn remove(&mut self, leaf: Id) {
        let mut unused = SmallVec::<[Id; 8]>::new();
        let (mut child, mut id) = (leaf, self.leaf_parents[leaf as usize]);
        while self.get(id).links.len() == 1 {
            unused.push(id);
            (child, id) = (id, self.get(id).parent.expect("another leaf is under the root"));
        }
        let branch = self.get_mut(id);
        branch.count -= branch.links.remove(branch.position(child)).count;
        self.update_above(id);

        while let root = self.get(self.root)
            && let (&[only], false) = (&root.links[..], root.links_to_leaves)
        {
            unused.push(std::mem::replace(&mut self.root, only.node));
            self.get_mut(only.node).parent = None;
        }
        // From the highest down, so that the branch that fills a gap is always one in use.
        unused.sort_unstable();
        unused.into_iter().rev().for_each(|id| self.free_branch(id));
        self.free_leaf(leaf);
    }

    fn get(&self, id: Id) -> &Branch {
        &self.all[id as usize]
    }

    fn get_mut(&mut self, id: Id) -> &mut Branch {
        &mut self.all[id as usize]
    }

    #[inline]
    fn descend(&self, mut choose: impl FnMut(&[Link]) -> Id) -> Id {
        let mut branch = self.get(self.root);
        loop {
            let node = choose(&branch.links);
            if branch.links_to_leaves {
                return node;
            }
            branch = self.get(node);
        }
    }

    fn climb(&mut self, mut link: Link, mut parent: Option<Id>) {
        while let Some(id) = parent {
            let branch = self.get_mut(id);
            let at = branch.position(link.node);
            branch.count = branch.count - branch.links[at].count + link.count;
            branch.links[at] = link;
            (link, parent) = (branch.link(id), branch.parent);
        }
    }

    fn update_above(&mut self, id: Id) {
        self.climb(self.get(id).link(id), self.get(id).parent);
    }

    /// Moves half of a branch's links to a new one, which its parent has yet to link to.
    fn split(&mut self, id: Id) -> Link {
        let &mut Branch { ref mut links, parent, links_to_leaves, .. } = self.get_mut(id);
        let upper_half = links.split_off(MAX_LINKS / 2);
        let sibling = self.add(&upper_half, parent, links_to_leaves);
        let link = self.get(sibling).link(sibling);
        self.get_mut(id).count -= link.count;
        self.update_above(id);
        link
    }

    fn add(&mut self, children: &[Link], parent: Option<Id>, links_to_leaves: bool) -> Id {
        let mut links = Vec::with_capacity(MAX_LINKS);
        links.extend_from_slice(children);
        let (id, count) = (self.all.len() as Id, links.iter().map(|link| link.count).sum());
        self.all.push(Branch { links, count, parent, links_to_leaves });
        self.claim_children(id);
        id
    }

    fn claim_children(&mut self, id: Id) {
        for at in 0..self.get(id).links.len() {
            let child = self.get(id).links[at].node;
            match self.get(id).links_to_leaves {
                true => self.leaf_parents[child as usize] = id,
                false => self.get_mut(child).parent = Some(id),
            }
        }
    }

    fn free_branch(&mut self, id: Id) {
        if let (_, Some(old_id)) = take_numbered(&mut self.all, id) {
            self.claim_children(id);
            match self.get(id).parent {
                Some(parent) => self.link_mut(parent, old_id).node = id,
                None => self.root = id,
            }
        }
    }

    fn free_leaf(&mut self, id: Id) {
        if let (_, Some(old_id)) = take_numbered(&mut self.leaf_parents, id) {
            let parent = self.leaf_parents[id as usize];
            let link = self.link_mut(parent, old_id);
            (link.node, link.first_leaf) = (id, id);
            self.update_above(parent);
        }
    }

    fn link_mut(&mut self, parent: Id, child: Id) -> &mut Link {
        let at = self.get(parent).position(child);
        &mut self.get_mut(parent).links[at]
    }
}

/// Takes a node out. If another has taken its number, also returns the number that that one had.
pub fn take_numbered<T>(nodes: &mut Vec<T>, id: Id) -> (T, Option<Id>) {
    let node = nodes.swap_remove(id as usize);
    if nodes.len() * 4 < nodes.capacity() {
        nodes.shrink_to(nodes.len() * 3 / 2);
    }
    (node, Some(nodes.len() as Id).filter(|&last| last != id))
}
