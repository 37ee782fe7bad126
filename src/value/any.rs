//! A value of any type, owned or borrowed, and the way from there to one type.

use std::sync::Arc;

use super::array::Array;
use super::collection::Collection;
use super::deadlines::{Deadlines, MemberExpiry};
use super::hash::Hash;
use super::json::Json;
use super::list::List;
use super::set::Set;
use super::sketch::{Bloom, CountMin, Cuckoo, TDigest, TopK};
use super::sorted_set::SortedSet;
use super::stream::Stream;
use crate::config::Config;

/// One of the types that a key can hold. A string that is edited in place is a `Vec<u8>`.
pub trait Typed: Into<Value> {
    const TYPE: Type;

    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

/// The borrowed form of a type. A string's is `[u8]`.
pub trait Readable {
    fn of(value: ValueRef<'_>) -> Option<&Self>;
}

/// Each type as it is stored, as it is edited, and as it is read.
macro_rules! types {
    ($($name:ident($stored:ty, $owned:ty, $borrowed:ty) = $label:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Type { $($name,)* }

        #[derive(Clone)]
        pub enum Value {
            $($name($stored),)*
            /// A long command or a request may be reading it. It has to be unshared before it is changed.
            Shared(Arc<Value>),
        }

        #[derive(Clone, Copy)]
        pub enum ValueRef<'a> { $($name(&'a $borrowed),)* }

        impl Type {
            /// As TYPE gives it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => $label,)* }
            }
        }

        impl Value {
            #[inline]
            pub fn as_ref(&self) -> ValueRef<'_> {
                match self {
                    $(Self::$name(value) => ValueRef::$name(value),)*
                    Self::Shared(value) => value.as_shared_ref(),
                }
            }
        }

        impl ValueRef<'_> {
            #[inline]
            pub fn kind(self) -> Type {
                match self { $(Self::$name(_) => Type::$name,)* }
            }

            pub fn to_value(self) -> Value {
                match self { $(Self::$name(value) => value.to_owned().into(),)* }
            }
        }

        $(
            impl From<$owned> for Value {
                fn from(value: $owned) -> Self {
                    Self::$name(value.into())
                }
            }

            impl Typed for $owned {
                const TYPE: Type = Type::$name;

                #[inline]
                fn of_mut(value: &mut Value) -> Option<&mut Self> {
                    if let Value::$name(value) = value { Some(value) } else { None }
                }
            }

            impl Readable for $borrowed {
                #[inline]
                fn of(value: ValueRef<'_>) -> Option<&Self> {
                    if let ValueRef::$name(value) = value { Some(value) } else { None }
                }
            }
        )*
    };
}

types! {
    String(Vec<u8>, Vec<u8>, [u8]) = "string",
    List(List, List, List) = "list",
    Set(Set, Set, Set) = "set",
    SortedSet(SortedSet, SortedSet, SortedSet) = "zset",
    Hash(Hash, Hash, Hash) = "hash",
    Stream(Stream, Stream, Stream) = "stream",
    Array(Array, Array, Array) = "array",
    Json(Json, Json, Json) = "ReJSON-RL",
    Bloom(Bloom, Bloom, Bloom) = "MBbloom--",
    Cuckoo(Box<Cuckoo>, Cuckoo, Cuckoo) = "MBbloomCF",
    CountMin(Box<CountMin>, CountMin, CountMin) = "CMSk-TYPE",
    TopK(Box<TopK>, TopK, TopK) = "TopK-TYPE",
    TDigest(Box<TDigest>, TDigest, TDigest) = "TDIS-TYPE",
}

const _: () = assert!(size_of::<Option<Value>>() <= 32);

impl Value {
    /// Keeps the recursion out of `as_ref`, which every command inlines.
    #[cold]
    #[inline(never)]
    fn as_shared_ref(&self) -> ValueRef<'_> {
        self.as_ref()
    }

    pub fn share(&mut self) -> Arc<Self> {
        let shared = match std::mem::replace(self, Self::String(Vec::new())) {
            Self::Shared(shared) => shared,
            own => Arc::new(own),
        };
        *self = Self::Shared(Arc::clone(&shared));
        shared
    }

    /// Whether it would take a copy to change it.
    pub fn is_lent(&self) -> bool {
        matches!(self, Self::Shared(shared) if Arc::strong_count(shared) > 1)
    }

    #[inline(always)]
    pub fn unshare(&mut self) -> &mut Self {
        if let Self::Shared(_) = self {
            self.take_back();
        }
        self
    }

    #[cold]
    fn take_back(&mut self) {
        *self = match std::mem::replace(self, Self::String(Vec::new())) {
            Self::Shared(shared) => Arc::unwrap_or_clone(shared),
            own => own,
        };
    }

    #[inline]
    pub fn collection_mut(&mut self) -> Option<&mut dyn Collection> {
        match self {
            Self::String(_) | Self::Shared(_) => None,
            Self::List(list) => Some(list),
            Self::Set(set) => Some(set),
            Self::SortedSet(zset) => Some(zset),
            Self::Hash(hash) => Some(hash),
            Self::Stream(stream) => Some(stream),
            Self::Array(array) => Some(array),
            Self::Json(json) => Some(json),
            Self::Bloom(filter) => Some(filter),
            Self::Cuckoo(filter) => Some(&mut **filter),
            Self::CountMin(sketch) => Some(&mut **sketch),
            Self::TopK(sketch) => Some(&mut **sketch),
            Self::TDigest(sketch) => Some(&mut **sketch),
        }
    }

    /// The value, if it is of a type whose members can expire.
    pub fn expiring_mut(&mut self) -> Option<&mut dyn MemberExpiry> {
        match self {
            Self::Set(set) => Some(set),
            Self::SortedSet(zset) => Some(zset),
            Self::Hash(hash) => Some(hash),
            _ => None,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::String(bytes) => bytes.capacity(),
            Self::Shared(value) => value.heap_bytes(),
            _ => self.as_ref().collection().map_or(0, Collection::heap_bytes),
        }
    }
}

impl<'a> ValueRef<'a> {
    #[inline(always)]
    pub fn collection(self) -> Option<&'a dyn Collection> {
        match self {
            Self::String(_) => None,
            Self::List(list) => Some(list),
            Self::Set(set) => Some(set),
            Self::SortedSet(zset) => Some(zset),
            Self::Hash(hash) => Some(hash),
            Self::Stream(stream) => Some(stream),
            Self::Array(array) => Some(array),
            Self::Json(json) => Some(json),
            Self::Bloom(filter) => Some(filter),
            Self::Cuckoo(filter) => Some(filter),
            Self::CountMin(sketch) => Some(sketch),
            Self::TopK(sketch) => Some(sketch),
            Self::TDigest(sketch) => Some(sketch),
        }
    }

    /// The value, if it is of a type whose members can expire.
    #[inline(always)]
    pub fn expiring(self) -> Option<&'a dyn MemberExpiry> {
        match self {
            Self::Set(set) => Some(set),
            Self::SortedSet(zset) => Some(zset),
            Self::Hash(hash) => Some(hash),
            _ => None,
        }
    }

    /// Unlike `expiring`, this makes no virtual call. Every command asks.
    #[inline(always)]
    pub fn deadlines(self) -> Option<&'a Deadlines> {
        match self {
            Self::Set(set) => set.deadlines(),
            Self::SortedSet(zset) => zset.deadlines(),
            Self::Hash(hash) => hash.deadlines(),
            _ => None,
        }
    }

    /// Whether its key has to go. An empty string, stream, document or sketch stays.
    #[inline]
    pub fn is_spent(self) -> bool {
        matches!(self.kind(), Type::List | Type::Set | Type::SortedSet | Type::Hash | Type::Array)
            && self.collection().is_some_and(Collection::is_empty)
            && !self.has_hidden()
    }

    /// Hidden members stay due, even if the clock is set back.
    #[inline]
    pub fn next_member_deadline_ms(self) -> Option<i64> {
        match (self.deadlines(), self) {
            (Some(deadlines), _) if deadlines.hidden_len() > 0 => Some(i64::MIN),
            (_, Self::Hash(hash)) => hash.next_deadline_ms(),
            (deadlines, _) => Some(deadlines?.earliest()?.0),
        }
    }

    /// A copy with its hidden members back in place, if it has any.
    #[inline]
    pub fn with_hidden_members(self) -> Option<Value> {
        let mut whole = self.has_hidden().then(|| self.to_value())?;
        whole.expiring_mut()?.unhide(None, &Config::default());
        Some(whole)
    }

    #[inline]
    fn has_hidden(self) -> bool {
        self.deadlines().is_some_and(|deadlines| deadlines.hidden_len() > 0)
    }
}
