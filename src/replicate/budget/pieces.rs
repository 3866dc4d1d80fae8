//! A load file as numbered pieces, each deleted once it has been read.
//!
//! Nothing of a load outlives its run, so the pieces are never synced. The file of the load's own name
//! holds just its header, and shows that one is under way.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use home::lock;
use trail::{Disk, DiskFile, LocalDisk, Window};

pub struct Pieces {
    pub path: PathBuf,
    piece_bytes: u64,
    state: Mutex<State>,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    /// How many bytes it may take, while a load is under way.
    share: Option<u64>,
    /// The number of the first piece that is left.
    first: u64,
    read_to: u64,
    written: u64,
    is_being_written: bool,
    was_read_again: bool,
}

struct Handle {
    pieces: Arc<Pieces>,
    is_writer: bool,
}

impl Pieces {
    pub fn new(path: PathBuf, piece_bytes: u64) -> Pieces {
        Pieces { path, piece_bytes, state: Mutex::default(), has_room: Condvar::new() }
    }

    pub fn begin(&self, share: u64) -> home::Result {
        self.sweep()?;
        *lock(&self.state) = State { share: Some(share), ..State::default() };
        Ok(())
    }

    pub fn is_under_way(&self) -> bool {
        lock(&self.state).share.is_some()
    }

    /// Whether the reader has started over, and found that what it wanted had gone.
    pub fn was_read_again(&self) -> bool {
        lock(&self.state).was_read_again
    }

    /// For a writer that is to stop, and whose reader may have.
    pub fn stop_waiting(&self) {
        lock(&self.state).share.iter_mut().for_each(|share| *share = u64::MAX);
        self.has_room.notify_all();
    }

    /// Once the writer and the reader have ended.
    pub fn end(&self) -> home::Result {
        if lock(&self.state).share.take().is_some() { self.sweep() } else { Ok(()) }
    }

    /// Also takes what a killed run has left.
    pub fn sweep(&self) -> home::Result {
        let directory = self.path.parent().unwrap_or(&self.path);
        let names = home::unless_absent(directory, LocalDisk.list(directory))?.unwrap_or_default();
        let mut paths =
            names.iter().map(|name| directory.join(name)).filter(|path| path.with_extension("") == self.path);
        paths.try_for_each(|path| home::remove(&path))
    }

    pub(super) fn open(self: &Arc<Self>) -> Option<Box<dyn DiskFile>> {
        let exists = lock(&self.state).written > 0;
        exists.then(|| Box::new(Handle { pieces: Arc::clone(self), is_writer: false }) as _)
    }

    pub(super) fn create(self: &Arc<Self>, start: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        LocalDisk.open_or_create(&self.path)?.write_at(0, start)?;
        lock(&self.state).is_being_written = true;
        let writer = Handle { pieces: Arc::clone(self), is_writer: true };
        writer.write_at(0, start).map(|()| Box::new(writer) as _)
    }

    fn piece(&self, number: u64) -> PathBuf {
        self.path.with_added_extension(number.to_string())
    }

    /// Cuts a stretch of the file into each piece's path, the offset in that, and the range of the stretch.
    fn parts(
        &self,
        offset: u64,
        length: usize,
    ) -> impl Iterator<Item = (PathBuf, u64, std::ops::Range<usize>)> {
        let (size, end) = (self.piece_bytes, offset + length as u64);
        (offset / size..end.div_ceil(size)).map(move |number| {
            let (from, to) = (offset.max(number * size), end.min((number + 1) * size));
            (self.piece(number), from % size, (from - offset) as usize..(to - offset) as usize)
        })
    }
}

impl DiskFile for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(lock(&self.pieces.state).written)
    }

    /// A reader only moves on, so what lies before `offset` goes.
    fn map(&self, offset: u64, length: usize) -> io::Result<Window> {
        let (pieces, mut bytes) = (&self.pieces, vec![0; length]);
        let (mut state, wanted) = (lock(&pieces.state), offset / pieces.piece_bytes);
        if wanted < state.first {
            state.was_read_again = true;
            return Err(io::Error::other("its start has been deleted"));
        }
        (state.first..wanted).try_for_each(|number| LocalDisk.remove(&pieces.piece(number)))?;
        (state.first, state.read_to) = (wanted, offset + length as u64);
        drop(state);
        pieces.has_room.notify_all();
        for (path, within, range) in pieces.parts(offset, length) {
            File::open(path)?.read_exact_at(&mut bytes[range], within)?;
        }
        Ok(Box::new(bytes))
    }

    /// Waits for room, unless the reader has nothing left to fetch and so can make none.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (pieces, end) = (&self.pieces, offset + bytes.len() as u64);
        let must_wait = |state: &mut State| {
            let is_full = state.share.is_some_and(|share| end - state.first * pieces.piece_bytes > share);
            is_full && state.read_to < state.written
        };
        drop(
            pieces
                .has_room
                .wait_while(lock(&pieces.state), must_wait)
                .unwrap_or_else(PoisonError::into_inner),
        );
        for (path, within, range) in pieces.parts(offset, bytes.len()) {
            LocalDisk.open_or_create(&path)?.write_at(within, &bytes[range])?;
        }
        lock(&pieces.state).written = end;
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(self.is_writer || !lock(&self.pieces.state).is_being_written)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.pieces.state).is_being_written &= !self.is_writer;
    }
}
