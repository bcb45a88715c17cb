//! The few calls of ecCodes that are needed.
#![expect(
    unsafe_code,
    reason = "the crates that bind ecCodes read neither BUFR nor messages in memory"
)]

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_ulong, c_void};
use std::ptr::null_mut;

use crate::read::{Damage, FileError, check_cells};

type Pointer = *mut c_void;

#[link(name = "eccodes")]
unsafe extern "C" {
    fn codes_handle_new_from_message(context: Pointer, data: *const u8, length: usize) -> Pointer;
    fn codes_handle_delete(handle: Pointer) -> c_int;
    fn codes_get_size(handle: Pointer, key: *const c_char, size: *mut usize) -> c_int;
    fn codes_get_long(handle: Pointer, key: *const c_char, value: *mut c_long) -> c_int;
    fn codes_get_string(
        handle: Pointer,
        key: *const c_char,
        text: *mut u8,
        length: *mut usize,
    ) -> c_int;
    fn codes_get_string_array(
        handle: Pointer,
        key: *const c_char,
        texts: *mut Pointer,
        count: *mut usize,
    ) -> c_int;
    fn codes_get_double_array(
        handle: Pointer,
        key: *const c_char,
        values: *mut f64,
        count: *mut usize,
    ) -> c_int;
    fn codes_set_long(handle: Pointer, key: *const c_char, value: c_long) -> c_int;
    fn codes_set_double(handle: Pointer, key: *const c_char, value: f64) -> c_int;
    fn codes_get_error_message(code: c_int) -> *const c_char;
    fn codes_bufr_keys_iterator_new(handle: Pointer, flags: c_ulong) -> Pointer;
    fn codes_bufr_keys_iterator_next(iterator: Pointer) -> c_int;
    fn codes_bufr_keys_iterator_get_name(iterator: Pointer) -> *const c_char;
    fn codes_bufr_keys_iterator_delete(iterator: Pointer) -> c_int;
}

/// One message. In each call below, the handle is live, and a buffer is as long as its count says.
pub struct Handle {
    handle: Pointer,
    /// ecCodes reads and writes it for as long as the handle lives.
    _message: Vec<u8>,
}

/// Makes a call with a key, and words its fault.
fn with(key: &str, call: impl FnOnce(*const c_char) -> c_int) -> Result<(), FileError> {
    let name = CString::new(key)?;
    let code = call(name.as_ptr());
    if code == 0 {
        return Ok(());
    }
    // SAFETY: every code has a static message.
    let message = unsafe { CStr::from_ptr(codes_get_error_message(code)) };
    Err(FileError::Key {
        key: key.to_owned(),
        cause: message.to_string_lossy().into_owned(),
    })
}

impl Handle {
    pub fn new(mut message: Vec<u8>) -> Result<Handle, FileError> {
        // SAFETY: the message's buffer stays where it is, and outlives the handle.
        let handle = unsafe {
            codes_handle_new_from_message(null_mut(), message.as_mut_ptr(), message.len())
        };
        if handle.is_null() {
            return Err(Damage::UndecodableMessage.into());
        }
        Ok(Handle {
            handle,
            _message: message,
        })
    }

    pub fn integer(&self, key: &str) -> Result<i64, FileError> {
        let mut value = 0;
        with(key, |key| unsafe {
            codes_get_long(self.handle, key, &mut value)
        })?;
        Ok(value)
    }

    pub fn text(&self, key: &str) -> Result<String, FileError> {
        let mut text = [0; 1024];
        let mut length = 1023;
        with(key, |key| unsafe {
            codes_get_string(self.handle, key, text.as_mut_ptr(), &mut length)
        })?;
        Ok(CStr::from_bytes_until_nul(&text)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned())
    }

    fn size(&self, key: &str) -> Result<usize, FileError> {
        let mut size = 0;
        with(key, |key| unsafe {
            codes_get_size(self.handle, key, &mut size)
        })?;
        check_cells(size)?;
        Ok(size)
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>, FileError> {
        let mut count = self.size(key)?;
        if count == 1 {
            return Ok(vec![self.text(key)?]);
        }
        let mut texts = vec![null_mut(); count];
        with(key, |key| unsafe {
            codes_get_string_array(self.handle, key, texts.as_mut_ptr(), &mut count)
        })?;
        // SAFETY: ecCodes has allocated each string with malloc, and left it to the caller.
        let take = |text: Pointer| unsafe {
            let own = CStr::from_ptr(text.cast()).to_string_lossy().into_owned();
            libc::free(text);
            own
        };
        Ok(texts
            .into_iter()
            .filter(|text| !text.is_null())
            .map(take)
            .collect())
    }

    pub fn numbers(&self, key: &str) -> Result<Vec<f64>, FileError> {
        let mut count = self.size(key)?;
        let mut values = vec![0.0; count];
        with(key, |key| unsafe {
            codes_get_double_array(self.handle, key, values.as_mut_ptr(), &mut count)
        })?;
        values.truncate(count);
        Ok(values)
    }

    pub fn number(&self, key: &str) -> Result<f64, FileError> {
        self.numbers(key)?
            .first()
            .copied()
            .ok_or_else(|| FileError::EmptyKey {
                key: key.to_owned(),
            })
    }

    pub fn set_integer(&mut self, key: &str, value: i64) -> Result<(), FileError> {
        with(key, |key| unsafe {
            codes_set_long(self.handle, key, value)
        })
    }

    pub fn set_number(&mut self, key: &str, value: f64) -> Result<(), FileError> {
        with(key, |key| unsafe {
            codes_set_double(self.handle, key, value)
        })
    }

    /// Of an unpacked BUFR message, in order.
    pub fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        // SAFETY: a name is copied before the iterator moves on, and the iterator ends here.
        unsafe {
            let iterator = codes_bufr_keys_iterator_new(self.handle, 0);
            if !iterator.is_null() {
                while codes_bufr_keys_iterator_next(iterator) != 0 {
                    let name = CStr::from_ptr(codes_bufr_keys_iterator_get_name(iterator));
                    keys.push(name.to_string_lossy().into_owned());
                }
                codes_bufr_keys_iterator_delete(iterator);
            }
        }
        keys
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        unsafe { codes_handle_delete(self.handle) };
    }
}
