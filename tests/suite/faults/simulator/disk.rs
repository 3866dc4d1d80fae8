//! A disk in memory that keeps only the promises that Linux makes.
//!
//! A power loss keeps any of the unsynced writes, or part of one, and may leave zeros or rubbish in the place
//! of the rest. A write within one sector over older data is whole or absent. A sync that fails forgets its
//! writes, which stay readable until the power goes, and the next sync succeeds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use home::lock;
use trail::{Disk, DiskFile, Window};

use super::{Life, Trouble};

#[derive(Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: Vec<Range<usize>>,
    failed_syncs: u32,
    is_locked: bool,
}

const MARK_BYTES: usize = 20;

type Directory = BTreeMap<PathBuf, Arc<Mutex<File>>>;

#[derive(Default)]
pub struct Platter {
    names: Directory,
    durable_names: Directory,
    /// A planted fault.
    pub ignores_syncs: bool,
}

impl File {
    fn persist(&mut self, range: Range<usize>) {
        self.durable.resize(self.durable.len().max(range.end), 0);
        self.durable[range.clone()].copy_from_slice(&self.cached[range]);
    }

    fn lose_power(&mut self, rng: &mut Rng, is_one_sector: bool) {
        let synced = self.durable.len();
        for write in std::mem::take(&mut self.dirty) {
            let tear = rng.usize(write.start..=write.end);
            match rng.u8(..6) {
                0..3 => self.persist(write),
                3 if !is_one_sector => self.persist(write.start..tear),
                4 if !is_one_sector && write.start >= synced => {
                    self.persist(write.clone());
                    rng.fill(&mut self.durable[tear..write.end]);
                }
                _ => {}
            }
        }
        if rng.bool() {
            self.durable.resize(self.cached.len(), 0);
        }
        self.cached = self.durable.clone();
    }
}

impl Platter {
    pub fn lose_power(&mut self, directory: &Path, rng: &mut Rng) {
        let is_hit = |path: &PathBuf| path.starts_with(directory);
        self.names.retain(|path, _| !is_hit(path) || self.durable_names.contains_key(path) || rng.bool());
        for (path, file) in self.durable_names.iter().filter(|(path, _)| is_hit(path) && rng.bool()) {
            self.names.entry(path.clone()).or_insert_with(|| Arc::clone(file));
        }
        self.sync_names(directory);
        for (path, file) in self.names.iter().filter(|(path, _)| is_hit(path)) {
            lock(file).lose_power(rng, path.extension().is_some_and(|extension| extension == "mark"));
        }
    }

    fn sync_names(&mut self, directory: &Path) {
        self.durable_names.retain(|path, _| !path.starts_with(directory));
        let present = self.names.iter().filter(|(path, _)| path.starts_with(directory));
        self.durable_names.extend(present.map(|(path, file)| (path.clone(), Arc::clone(file))));
    }
}

/// The disk as one process sees it. Each call is a step of its life.
pub struct View(pub Arc<Life>);

struct Handle {
    life: Arc<Life>,
    file: Arc<Mutex<File>>,
    failures_seen: AtomicU32,
    has_lock: AtomicBool,
}

impl View {
    fn handle(&self, file: &Arc<Mutex<File>>) -> Box<dyn DiskFile> {
        let (life, failures_seen) = (Arc::clone(&self.0), lock(file).failed_syncs.into());
        Box::new(Handle { life, file: Arc::clone(file), failures_seen, has_lock: false.into() })
    }

    fn platter(&self) -> io::Result<std::sync::MutexGuard<'_, Platter>> {
        self.0.step().map(|()| lock(&self.0.world.platter))
    }
}

impl Disk for View {
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let platter = self.platter()?;
        let inside = platter.names.keys().filter(|path| path.parent() == Some(directory));
        Ok(inside.map(|path| path.file_name().unwrap().into()).collect())
    }

    fn open(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>> {
        Ok(self.platter()?.names.get(path).map(|file| self.handle(file)))
    }

    fn open_or_create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.handle(self.platter()?.names.entry(path.into()).or_default()))
    }

    fn publish(&self, path: &Path, start: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        let mut platter = self.platter()?;
        if self.0.meets(Trouble::FullDisk) {
            return Err(ErrorKind::StorageFull.into());
        }
        let file =
            Arc::new(Mutex::new(File { cached: start.into(), durable: start.into(), ..File::default() }));
        platter.names.insert(path.into(), Arc::clone(&file));
        drop(platter);
        if self.0.meets(Trouble::HalfPublished) {
            return Err(ErrorKind::StorageFull.into());
        }
        self.sync_directory(path.parent().unwrap()).map(|()| self.handle(&file))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.platter().map(|mut platter| platter.sync_names(directory))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.platter()?.names.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }
}

impl DiskFile for Handle {
    fn size(&self) -> io::Result<u64> {
        self.life.step().map(|()| lock(&self.file).cached.len() as u64)
    }

    fn map(&self, offset: u64, length: usize) -> io::Result<Window> {
        self.life.step()?;
        Ok(Box::new(lock(&self.file).cached[offset as usize..][..length].to_vec()))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.life.step()?;
        let (mut file, start) = (lock(&self.file), offset as usize);
        // A disk has room for a whole block or none, and a file's first block holds more than a mark.
        let is_cut = start + bytes.len() > file.cached.len() && self.life.meets(Trouble::FullDisk);
        let end = start + if is_cut { self.life.draw(bytes.len().min(start)) } else { bytes.len() };
        let (old, size) = (start..end.min(file.cached.len()), end.max(file.cached.len()));
        assert!(
            bytes.len() == MARK_BYTES && start == 0 || file.cached[old.clone()] == bytes[..old.len()],
            "a byte that readers map was changed"
        );
        file.cached.resize(size, 0);
        file.cached[start..end].copy_from_slice(&bytes[..end - start]);
        file.dirty.push(start..end);
        if is_cut { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn sync(&self) -> io::Result<()> {
        self.life.step()?;
        if lock(&self.life.world.platter).ignores_syncs {
            return Ok(());
        }
        let mut file = lock(&self.file);
        let dirty = std::mem::take(&mut file.dirty);
        if !dirty.is_empty() && self.life.meets(Trouble::FailedSync) {
            file.failed_syncs += 1;
        } else {
            dirty.into_iter().for_each(|write| file.persist(write));
        }
        if self.failures_seen.swap(file.failed_syncs, SeqCst) == file.failed_syncs {
            return Ok(());
        }
        self.life.give_cause();
        Err(ErrorKind::StorageFull.into())
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.life.step()?;
        if !std::mem::replace(&mut lock(&self.file).is_locked, true) {
            self.has_lock.store(true, SeqCst);
        }
        Ok(self.has_lock.load(SeqCst))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.file).is_locked &= !self.has_lock.load(SeqCst);
    }
}
