//! Messages as bytes. The layer can have no dependencies, so this stands in for serde.

use std::io::{self, Read, Write};

/// A value that can cross the connection.
pub trait Wire: Sized {
    fn put(&self, out: &mut dyn Write) -> io::Result<()>;
    fn get(input: &mut dyn Read) -> io::Result<Self>;
}

/// Writes a message in one piece.
pub fn send(mut out: impl Write, message: &impl Wire) -> io::Result<()> {
    let mut bytes = Vec::new();
    message.put(&mut bytes)?;
    out.write_all(&bytes)
}

impl Wire for u64 {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.to_le_bytes())
    }

    fn get(input: &mut dyn Read) -> io::Result<u64> {
        let mut bytes = [0; size_of::<u64>()];
        input.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl Wire for u8 {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[*self])
    }

    fn get(input: &mut dyn Read) -> io::Result<u8> {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        Ok(byte[0])
    }
}

impl Wire for bool {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        u8::from(*self).put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<bool> {
        Ok(u8::get(input)? != 0)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(out)?;
        for item in self {
            item.put(out)?;
        }
        Ok(())
    }

    fn get(input: &mut dyn Read) -> io::Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..u64::get(input)? {
            items.push(T::get(input)?);
        }
        Ok(items)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.is_some().put(out)?;
        match self {
            Some(value) => value.put(out),
            None => Ok(()),
        }
    }

    fn get(input: &mut dyn Read) -> io::Result<Option<T>> {
        let is_some = bool::get(input)?;
        if is_some { T::get(input).map(Some) } else { Ok(None) }
    }
}

impl Wire for String {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(out)?;
        out.write_all(self.as_bytes())
    }

    fn get(input: &mut dyn Read) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&Vec::get(input)?).into_owned())
    }
}

/// Declares a struct that crosses the connection as its fields, in order.
macro_rules! wire_struct {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl Wire for $name {
            fn put(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
                $(self.$field.put(out)?;)*
                Ok(())
            }

            fn get(input: &mut dyn std::io::Read) -> std::io::Result<Self> {
                Ok($name { $($field: Wire::get(input)?,)* })
            }
        }
    };
}

/// Declares an enum that crosses the connection as the name of a variant, and then its fields.
macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $({ $($field:ident: $ty:ty),* })?,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub enum $name {
            $($(#[$variant_doc])* $variant $({ $($field: $ty),* })?,)*
        }

        impl Wire for $name {
            fn put(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
                match self {
                    $($name::$variant $({ $($field),* })? => {
                        stringify!($variant).to_owned().put(out)?;
                        $($($field.put(out)?;)*)?
                    })*
                }
                Ok(())
            }

            fn get(input: &mut dyn std::io::Read) -> std::io::Result<Self> {
                match String::get(input)?.as_str() {
                    $(stringify!($variant) => Ok($name::$variant $({ $($field: Wire::get(input)?),* })?),)*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}

pub(super) use {wire_enum, wire_struct};
