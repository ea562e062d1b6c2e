//! `levee check-aof`.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{data_directory, journaling, levee_in, newest_file};
use super::fixture::{expected, fixture};
use crate::common::Output;
use crate::support::{Command, Contents, Program};

fn check(directory: &Path, arguments: &[&str]) -> Output {
    Program::levee(directory, &[&["check-aof"], arguments].concat()).run()
}

/// Returns the file's length before.
fn edit(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) -> usize {
    let mut bytes = fs::read(path).unwrap();
    let len = bytes.len();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
    len
}

fn append(path: &Path, commands: &[&str]) -> usize {
    edit(path, |bytes| bytes.extend(commands.iter().flat_map(|&it| Command::from(it).bytes())))
}

fn original(path: &Path) -> PathBuf {
    path.with_added_extension("before-fix-1")
}

#[test]
fn a_sound_file_is_found_by_any_of_its_names() {
    let directory = fixture();
    let (root, file) = (directory.path(), newest_file(directory.path()));
    fs::copy(&file, root.join("alone.aof")).unwrap();

    let manifest = "appendonlydir/appendonly.aof.manifest";
    for name in [".", "appendonlydir", manifest, file.to_str().unwrap()] {
        check(root, &[name]).succeeded().says("base.rdb is valid").says("incr.aof is valid");
    }
    check(root, &["--fix", "alone.aof"]).succeeded().says("alone.aof is valid").never_says("Cut");
    check(root, &["absent"]).failed().says("cannot open absent");
}

#[test]
fn a_running_nodes_file_can_be_checked_but_not_cut() {
    let levee = journaling().serve();
    levee.connect().run("SET a 1").is_ok();
    let file = newest_file(&data_directory(&levee));

    check(levee.directory.path(), &[]).succeeded().says("2 commands");
    check(levee.directory.path(), &["--fix"]).failed().says("another process");
    check(Path::new("/"), &["--fix", file.to_str().unwrap()]).failed().says("another process");
}

#[test]
fn a_torn_transaction_is_cut_whole() {
    let directory = fixture();
    let (root, file) = (directory.path(), newest_file(directory.path()));
    let len = append(&file, &["MULTI", "FLUSHALL"]);

    check(root, &["."]).failed().says(&format!("torn record at offset {len}"));
    check(root, &["--fix", "."]).succeeded().says(&format!("offset {len}: 33 bytes, 2 commands"));

    check(root, &["."]).succeeded();
    Contents::of(&mut levee_in(root).connect()).assert_same_as(&expected(), "the repair");
}

#[test]
fn a_cut_at_damage_empties_the_later_files_and_keeps_the_originals() {
    let directory = fixture();
    let (root, file) = (directory.path(), newest_file(directory.path()));
    let mut offset = 0;
    edit(&file, |bytes| {
        let at = bytes.windows(6).position(|it| it == b"holder").unwrap();
        offset = bytes[..at].iter().rposition(|&it| it == b'#').unwrap();
        bytes[at] = b'f';
    });
    let (damaged, later) = (fs::read(&file).unwrap(), file.with_file_name("later.aof"));
    fs::write(&later, Command::from("SET later 1").bytes()).unwrap();
    let manifest = file.with_file_name("appendonly.aof.manifest");
    edit(&manifest, |text| text.extend(b"file later.aof seq 99 type i\n"));

    check(root, &["."]).failed().says(&format!("damaged at offset {offset}")).says("emptied");
    assert_eq!(fs::read(&file).unwrap(), damaged);
    let repair = check(root, &["--fix", file.to_str().unwrap()]);

    repair.succeeded().says(&format!("offset {offset}: {} bytes", damaged.len() - offset));
    repair.says("later.aof at offset 0: 31 bytes, 1 commands");
    assert_eq!(fs::read(original(&file)).unwrap(), damaged);
    assert_eq!(fs::read(original(&later)).unwrap().len(), 31);
    levee_in(root).connect().run("MGET counter lease later").is("['42.5', nil, nil]");
}

#[test]
fn what_no_cut_should_mend_is_left_alone() {
    let directory = fixture();
    let (root, file) = (directory.path(), newest_file(directory.path()));
    let len = append(&file, &["FUNCTION LOAD code", "SET later 1"]);
    let before = fs::read(&file).unwrap();

    check(root, &["--fix", "."]).failed().says(&format!("at offset {len}, FUNCTION"));

    let files = fs::read_dir(file.parent().unwrap()).unwrap().map(|it| it.unwrap().path());
    let base = files.into_iter().find(|it| it.extension().unwrap() == "rdb").unwrap();
    for at in [12, 0] {
        edit(&base, |bytes| bytes[at] ^= 1);
        check(root, &["--fix", "."]).failed().says("base.rdb is damaged").says("levee restore");
    }
    assert_eq!(fs::read(&file).unwrap(), before);
}
