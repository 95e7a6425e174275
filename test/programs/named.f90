! As named.c, in Fortran.
module fields
  real(8) :: pressure(524288)
  real(8), allocatable :: work(:)
contains
  subroutine setup()
    allocate(work(1048576)) ! setup
    work = 1
    pressure = 1
  end subroutine
end module

program solver
  use fields
  real(8) :: old(524288)
  common /legacy/ old
  logical :: done = .false.

  old = 1
  call setup() ! solver
  do while (.not. done)
    call sleep(1)
    inquire(file='stop', exist=done)
  end do
end program
