//! Defines a function that waits for a server, whether WIT declares it `func` or `async func`.

use crate::admission::Overloaded;
use crate::host::Host;
use std::marker::PhantomData;
use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource, ResourceType};
use wasmtime::{AsContextMut, Error, Result, StoreContextMut};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Blocking,
    Async,
}

/// An interface whose functions fail with `E`.
pub struct Functions<'a, E> {
    pub instance: LinkerInstance<'a, Host>,
    is_concurrent: bool,
    error: PhantomData<E>,
}

impl<'a, E: From<Error> + Lower + 'static> Functions<'a, E> {
    pub fn of(linker: &'a mut Linker<Host>, name: &str) -> Result<Self> {
        let is_concurrent = linker.engine().get_concurrency_support();
        Ok(Self { instance: linker.instance(name)?, is_concurrent, error: PhantomData })
    }

    pub fn resource<T: Send + 'static>(&mut self, name: &str) -> Result<()> {
        self.instance.resource(name, ResourceType::host::<T>(), |mut store, place| {
            Ok(store.data_mut().table.delete(Resource::<T>::new_own(place)).map(drop)?)
        })
    }

    /// `start` and `finish` have the instance, and their errors stop the guest. The work between them does not.
    pub fn define<P, T, R, Work>(
        &mut self,
        name: &str,
        style: Style,
        start: impl Fn(&mut Host, P) -> Result<Work> + Copy + Send + Sync + 'static,
        finish: fn(StoreContextMut<Host>, T) -> Result<R>,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        T: Send + 'static,
        R: Lower + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let conclude = move |store: StoreContextMut<Host>, result: Result<T>| match for_guest::<T, E>(result)? {
            Ok(value) => Ok((Ok(finish(store, value)?),)),
            Err(error) => Ok((Err(error),)),
        };
        match style {
            Style::Blocking => self.instance.func_wrap_async(name, move |mut store, parameters: P| {
                Box::new(async move {
                    let result = start(store.data_mut(), parameters)?.await;
                    conclude(store, result)
                })
            }),
            // The component imports only the interface's other functions.
            Style::Async if !self.is_concurrent => Ok(()),
            Style::Async => self.instance.func_wrap_concurrent(name, move |accessor, parameters: P| {
                Box::pin(async move {
                    let result = accessor.with(|mut access| start(access.data_mut(), parameters))?.await;
                    accessor.with(|mut access| conclude(access.as_context_mut(), result))
                })
            }),
        }
    }
}

/// The outer error stops the guest, and the inner one is given to it.
pub fn for_guest<T, E: From<Error>>(result: Result<T>) -> Result<Result<T, E>> {
    match result {
        Err(error) if error.is::<Overloaded>() => Err(error),
        result => Ok(result.map_err(E::from)),
    }
}

/// Finishes a function by returning its work's value.
pub fn give<T>(_: StoreContextMut<Host>, value: T) -> Result<T> {
    Ok(value)
}

/// Finishes a function by returning a handle to its work's value.
pub fn give_handle<T: Send + 'static>(mut store: StoreContextMut<Host>, value: T) -> Result<Resource<T>> {
    Ok(store.data_mut().table.push(value)?)
}

/// Declares a WIT variant, with each case's name in WIT after it.
macro_rules! variant {
    ($(#[$more:meta])* $name:ident { $($case:ident $(($payload:ty))? = $text:tt,)* }) => {
        #[derive(wasmtime::component::ComponentType, wasmtime::component::Lift, wasmtime::component::Lower)]
        #[component(variant)]
        $(#[$more])*
        pub enum $name {
            $(#[component(name = $text)] $case $(($payload))?,)*
        }
    };
}
pub(super) use variant;
