//! One trail file: its header, and the checksummed frames that follow.

use std::ops::Range;
use std::path::PathBuf;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Disk, DiskFile, Error, Location, Place, Position, Record, Window};

const MAGIC: &[u8; 8] = b"TRAILGT\n";
const VERSION: u32 = 1;
/// The magic number, the version, the required features and their CRC.
const PREAMBLE_BYTES: usize = 20;
/// A frame's length and CRC.
pub(crate) const FRAME_HEAD: usize = 8;
/// Mapped pages count as the process's memory, so a reader maps a stretch at a time.
const WINDOW_BYTES: u64 = 8 << 20;

/// A file's first frame, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Drawn at random for a trail's first file, and shared by the rest.
    pub trail: Uuid,
    /// The database that the positions belong to.
    pub source: String,
    pub sequence: u64,
    /// Where the previous file's frames end. Anything after that is a torn write.
    pub previous_end: u64,
    /// Whether a transaction left open by the previous file goes on here. If not, it is abandoned.
    pub continues: bool,
    pub last_commit: Option<LastCommit>,
}

/// The end of the last whole transaction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastCommit {
    pub end: Place,
    pub position: Position,
    pub restart: Vec<u8>,
}

impl Header {
    pub(crate) fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(VERSION);
        bytes.put_u32_le(0);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes.put_bytes(0, FRAME_HEAD);
        serde_json::to_writer(&mut bytes, self).expect("a header is plain data");
        seal(&mut bytes[PREAMBLE_BYTES..])?;
        Ok(bytes)
    }
}

fn checksum(length: u32, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&length.to_le_bytes());
    hasher.update(payload);
    hasher.finalize()
}

/// Fills in the head of a frame whose payload follows it.
pub(crate) fn seal(frame: &mut [u8]) -> Result<(), Error> {
    let (mut head, payload) = frame.split_at_mut(FRAME_HEAD);
    let length = u32::try_from(payload.len()).map_err(|_| Error::TooLarge { bytes: payload.len() })?;
    head.put_u32_le(length);
    head.put_u32_le(checksum(length, payload));
    Ok(())
}

/// Reads a file's frames in order, and each frame's records.
pub(crate) struct Frames {
    pub path: PathBuf,
    pub file: Box<dyn DiskFile>,
    window: Window,
    window_start: u64,
    /// The offsets of what is unread in the current frame.
    unread: Range<u64>,
    /// How much of the file is known to be durable. The rest is synced before it is read.
    synced: u64,
}

impl Frames {
    /// Opens a file and checks its header. Returns `None` if there is no such file.
    pub fn open(
        disk: &dyn Disk,
        location: &Location,
        sequence: u64,
    ) -> Result<Option<(Header, Frames)>, Error> {
        let path = location.file(sequence);
        let Some(file) = disk.open(&path).map_err(Error::io(&path))? else { return Ok(None) };
        let start = PREAMBLE_BYTES as u64;
        let mut frames = Frames {
            path,
            file,
            window: Box::new([]),
            window_start: 0,
            unread: start..start,
            synced: u64::MAX,
        };
        frames.check_preamble()?;
        let json = if frames.advance()? { frames.bytes(frames.unread.clone()) } else { &[] };
        let header: Header = serde_json::from_slice(json).map_err(|_| frames.damage_at(start))?;
        if header.sequence != sequence && matches!(location, Location::Trail(_)) {
            return Err(Error::Misplaced { path: frames.path });
        }
        frames.unread.start = frames.unread.end;
        Ok(Some((header, frames)))
    }

    fn check_preamble(&mut self) -> Result<(), Error> {
        let whole = 0..PREAMBLE_BYTES as u64;
        let preamble = if self.cover(whole.clone())? { self.bytes(whole) } else { &[] };
        let Some(mut fields) = preamble.strip_prefix(MAGIC) else {
            return Err(Error::Foreign { path: self.path.clone() });
        };
        let (version, features) = (fields.get_u32_le(), fields.get_u32_le());
        if fields.get_u32_le() != crc32fast::hash(&preamble[..16]) {
            return Err(self.damage_at(0));
        }
        if version != VERSION || features != 0 {
            return Err(Error::TooNew { path: self.path.clone(), version, features });
        }
        Ok(())
    }

    /// From now on, reads nothing that a power loss could take back.
    pub fn keep_to_durable(&mut self) {
        (self.synced, self.window, self.window_start) = (0, Box::new([]), 0);
    }

    /// Makes all that has been read durable, of which the bytes before `synced` are known to be.
    ///
    /// After a sync has failed, Linux may show bytes that it will never write, and the next sync succeeds. So
    /// they are written again, over themselves. And a writer that died within [`Disk::publish`] has left a name
    /// that could vanish while the next file's stays.
    pub fn make_durable(&self, disk: &dyn Disk, synced: u64) -> Result<(), Error> {
        let write_again = || {
            let file = disk.open_or_create(&self.path)?;
            for start in (synced..self.offset()).step_by(WINDOW_BYTES as usize) {
                let length = WINDOW_BYTES.min(self.offset() - start) as usize;
                file.write_at(start, &Vec::from((*file.map(start, length)?).as_ref()))?;
            }
            file.sync()?;
            disk.sync_directory(crate::location::directory(&self.path))
        };
        if synced < self.offset() { write_again().map_err(Error::io(&self.path)) } else { Ok(()) }
    }

    pub fn damage_at(&self, offset: u64) -> Error {
        Error::Damaged { path: self.path.clone(), offset }
    }

    /// The offset of the first byte not yet read.
    pub fn offset(&self) -> u64 {
        self.unread.start
    }

    pub fn has_record(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Moves the window over `range`. Returns false if the file is not that long.
    fn cover(&mut self, range: Range<u64>) -> Result<bool, Error> {
        if range.end <= self.window_start + (*self.window).as_ref().len() as u64 {
            return Ok(true);
        }
        let size = self.file.size().map_err(Error::io(&self.path))?;
        if range.end > size {
            return Ok(false);
        }
        if size > self.synced {
            self.file.sync().map_err(Error::io(&self.path))?;
            self.synced = size;
        }
        let end = size.min(range.end.max(range.start + WINDOW_BYTES));
        self.window =
            self.file.map(range.start, (end - range.start) as usize).map_err(Error::io(&self.path))?;
        self.window_start = range.start;
        Ok(true)
    }

    fn bytes(&self, range: Range<u64>) -> &[u8] {
        &(*self.window).as_ref()
            [(range.start - self.window_start) as usize..(range.end - self.window_start) as usize]
    }

    /// Moves to the next frame. Returns false if what follows is not a whole, sound frame.
    pub fn advance(&mut self) -> Result<bool, Error> {
        let head = self.unread.end..self.unread.end + FRAME_HEAD as u64;
        if !self.cover(head.clone())? {
            return Ok(false);
        }
        let mut fields = self.bytes(head.clone());
        let (length, expected) = (fields.get_u32_le(), fields.get_u32_le());
        let payload = head.end..head.end + u64::from(length);
        let sound = length > 0
            && self.cover(head.start..payload.end)?
            && checksum(length, self.bytes(payload.clone())) == expected;
        if sound {
            self.unread = payload;
        }
        Ok(sound)
    }

    /// The current frame's next record, and the offsets of its bytes.
    #[inline]
    pub fn record(&mut self) -> Result<(Record<'_>, Range<u64>), Error> {
        let Range { start, end } = self.unread;
        let window = (*self.window).as_ref();
        let mut input = &window[(start - self.window_start) as usize..(end - self.window_start) as usize];
        let record = Record::decode(&mut input)
            .map_err(|_| Error::Damaged { path: self.path.clone(), offset: start })?;
        self.unread.start = end - input.len() as u64;
        Ok((record, start..self.unread.start))
    }
}
